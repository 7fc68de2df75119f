/* Decides whose tokens go into the next pass. */
#pragma once

#include "lib/runtime/sequence.h"

/* Sequences with tokens to read, in the order of their turns. Zeroed, it is empty. */
typedef struct {
    sequence *first, *last;
    size_t count;
} queue;

void mxi_queue_append(queue *waiting, sequence *member);

/* Does nothing if it is not there. */
void mxi_queue_remove(queue *waiting, sequence *member);

typedef struct {
    sequence *sequence;
    size_t count;
} share;

/* Takes sequences of one model out of a queue that is not empty, and shares at most `room` tokens among
 * them. Returns the number of shares. Short requests go first, but the queue's first always gets tokens, so
 * nobody starves. */
size_t mxi_schedule(queue *waiting, size_t room, share *shares);
