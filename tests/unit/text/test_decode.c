#include <stdlib.h>
#include <string.h>

#include "lib/text/tokenizer.h"
#include "lib/text/utf8.h"
#include "tests/unit/text/small_vocabulary.h"

#define BAD "\uFFFD"

static void markup_is_written_and_control_tokens_on_request(void **state) {
    (void)state;
    mxn_tokenizer *tokenizer = open_vocabulary("gpt-2");
    assert_text(tokenizer, " a<think>    ", 0,
                TOKENS(BOS, SPACE_A, THINK, FOUR_SPACES, PADDING, END_OF_TURN));
    assert_text(tokenizer, "<s> a<|eot_id|>", MXN_TEXT_SPECIAL, TOKENS(BOS, SPACE_A, PADDING, END_OF_TURN));
    mxn_tokenizer_free(tokenizer);
}

static void the_leading_space_goes_once(void **state) {
    (void)state;
    mxn_tokenizer *tokenizer = open_vocabulary(NULL);
    assert_text(tokenizer, "a a", 0, TOKENS(BOS, SPACE_A, SPACE_A));
    assert_text(tokenizer, " a", 0, TOKENS(PIECE_SPACE, SPACE_A));
    assert_text(tokenizer, "ab a", 0, TOKENS(AB, SPACE_A));
    assert_text(tokenizer, " a a", MXN_TEXT_CONTINUES, TOKENS(SPACE_A, SPACE_A));
    mxn_tokenizer_free(tokenizer);
}

/* The first case is the example in section 3.9 of the Unicode standard. */
static void broken_characters_are_replaced(void **state) {
    (void)state;
    mxn_tokenizer *tokenizer = open_vocabulary(NULL);
    assert_text(tokenizer, "a" BAD BAD BAD "b" BAD "c" BAD BAD "d", 0,
                TOKENS('a', 0xF1, 0x80, 0x80, 0xE1, 0x80, 0xC2, 'b', 0x80, 'c', 0x80, 0xBF, 'd'));
    assert_text(tokenizer, BAD BAD BAD BAD, 0, TOKENS(0xC0, 0xAF, 0xE0, 0x80));
    assert_text(tokenizer, BAD BAD BAD BAD, 0, TOKENS(0xED, 0xA0, 0xF4, 0x90));
    mxn_tokenizer_free(tokenizer);
}

static void an_emoji_streams_whole(void **state) {
    (void)state;
    mxn_tokenizer *tokenizer = open_vocabulary(NULL);
    char text[256];
    assert_true(mxi_stream_max_bytes(tokenizer) <= sizeof text);
    text_stream stream = {0};
    assert_int_equal(mxi_stream_push(&stream, tokenizer, 0xF0, text), 0);
    assert_int_equal(mxi_stream_push(&stream, tokenizer, 0x9F, text), 0);
    text_stream cut_short = stream;
    assert_int_equal(mxi_stream_push(&stream, tokenizer, 0xA6, text), 0);
    assert_int_equal(mxi_stream_push(&stream, tokenizer, 0x99, text), 4);
    assert_memory_equal(text, "🦙", 4);
    assert_int_equal(mxi_stream_flush(&stream, text), 0);
    assert_int_equal(mxi_stream_flush(&cut_short, text), 3);
    assert_memory_equal(text, BAD, 3);
    mxn_tokenizer_free(tokenizer);
}

static void check_streaming(const char *pre) {
    enum { COUNT = 12 };
    small_vocabulary vocab = describe_vocabulary(pre);
    vocab.tokens[XYZ] = "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF"; /* the longest, and it triples */
    mxn_tokenizer *tokenizer = open_described(&vocab);
    size_t most = mxi_stream_max_bytes(tokenizer);
    char *piece = malloc(most);
    uint64_t seed = 3;
    for (int round = 0; round < 3000; round++) {
        uint32_t flags = (uint32_t)random_below(&seed, 8);
        mxn_token tokens[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            tokens[i] = (mxn_token)(120 + random_below(&seed, vocab.token_count - 120));
        char whole[1024];
        size_t length;
        assert_ok(mxn_detokenize(tokenizer, tokens, COUNT, flags, whole, sizeof whole, &length, &error));

        text_stream stream = {.flags = flags};
        size_t streamed = 0;
        for (size_t i = 0; i <= COUNT; i++) {
            size_t size = i < COUNT ? mxi_stream_push(&stream, tokenizer, tokens[i], piece)
                                    : mxi_stream_flush(&stream, piece);
            assert_true(size <= most && streamed + size <= length);
            assert_int_equal(valid_utf8_length((text_view){piece, size}), size);
            assert_memory_equal(piece, whole + streamed, size);
            streamed += size;
        }
        assert_int_equal(streamed, length);
    }
    free(piece);
    mxn_tokenizer_free(tokenizer);
}

static void streamed_text_is_valid_and_equals_whole_text(void **state) {
    (void)state;
    check_streaming(NULL);
    check_streaming("gpt-2");
}

static void bad_calls_name_their_cause(void **state) {
    (void)state;
    mxn_tokenizer *tokenizer = open_vocabulary("gpt-2");
    char text[3];
    size_t length;
    assert_fails(mxn_detokenize(tokenizer, TOKENS(AAAA, AB), 0, text, 3, &length, &error),
                 MXN_ERROR_TOO_SMALL, "6 bytes");
    assert_int_equal(length, 6);
    assert_fails(mxn_detokenize(tokenizer, TOKENS(AB, -1), 0, text, 3, &length, &error), MXN_ERROR_ARGUMENT,
                 "token -1, at index 1");
    assert_fails(mxn_detokenize(tokenizer, TOKENS(SHARED_TOKENS), 0, text, 3, &length, &error),
                 MXN_ERROR_ARGUMENT, "at index 0");
    assert_fails(mxn_detokenize(tokenizer, TOKENS(AB), 8, text, 3, &length, &error), MXN_ERROR_ARGUMENT,
                 "flags");
    assert_fails(mxn_detokenize(NULL, TOKENS(AB), 0, text, 3, &length, &error), MXN_ERROR_ARGUMENT,
                 "tokenizer");
    assert_fails(mxn_detokenize(tokenizer, NULL, 1, 0, text, 3, &length, &error), MXN_ERROR_ARGUMENT,
                 "tokens");
    assert_fails(mxn_detokenize(tokenizer, TOKENS(AB), 0, NULL, 3, &length, &error), MXN_ERROR_ARGUMENT,
                 "text");
    assert_fails(mxn_detokenize(tokenizer, TOKENS(AB), 0, text, 3, NULL, &error), MXN_ERROR_ARGUMENT,
                 "length");
    mxn_tokenizer_free(tokenizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(markup_is_written_and_control_tokens_on_request),
        cmocka_unit_test(the_leading_space_goes_once),
        cmocka_unit_test(broken_characters_are_replaced),
        cmocka_unit_test(an_emoji_streams_whole),
        cmocka_unit_test(streamed_text_is_valid_and_equals_whole_text),
        cmocka_unit_test(bad_calls_name_their_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
