#include "lib/runtime/scheduler.h"

#include "lib/base/arithmetic.h"

/* Passes of a multiple of this many tokens fill the kernels' tiles. A request of no more is short. */
enum { TOKEN_UNIT = 64 };

void mxi_queue_append(queue *waiting, sequence *member) {
    member->next = NULL;
    *(waiting->last ? &waiting->last->next : &waiting->first) = member;
    waiting->last = member;
    waiting->count++;
}

void mxi_queue_remove(queue *waiting, sequence *member) {
    queue rest = {0};
    for (sequence *each = waiting->first, *next; each; each = next) {
        next = each->next;
        if (each != member)
            mxi_queue_append(&rest, each);
    }
    *waiting = rest;
}

static bool is_short(const sequence *member) {
    return member->queued <= TOKEN_UNIT;
}

/* Cuts a request into near-equal parts, since a small last pass would read all the weights for little. */
static size_t next_part(size_t queued, size_t room) {
    if (queued <= room)
        return queued;
    size_t unit = room >= TOKEN_UNIT ? TOKEN_UNIT : 1;
    size_t parts = divide_up(queued, room / unit * unit);
    return round_up(divide_up(queued, parts), unit);
}

typedef struct {
    const mxn_model *model;
    share *shares;
    size_t share_count, tokens;
} plan;

/* Serves the short or the long requests in turn, until the plan has `limit` tokens. */
static void serve(queue *waiting, plan *next_pass, bool short_ones, size_t limit) {
    queue rest = {0};
    for (sequence *each = waiting->first, *next; each; each = next) {
        next = each->next;
        if (each->model == next_pass->model && is_short(each) == short_ones && next_pass->tokens < limit) {
            size_t count = next_part(each->queued, limit - next_pass->tokens);
            next_pass->shares[next_pass->share_count++] = (share){each, count};
            next_pass->tokens += count;
        } else {
            mxi_queue_append(&rest, each);
        }
    }
    *waiting = rest;
}

size_t mxi_schedule(queue *waiting, size_t room, share *shares) {
    plan next_pass = {.model = waiting->first->model, .shares = shares};
    serve(waiting, &next_pass, true, is_short(waiting->first) ? room : room / 2);
    serve(waiting, &next_pass, false, room);
    return next_pass.share_count;
}
