#include <stdio.h>

#include "cli.h"

static void print_names(const char *label, const json_t *names) {
    printf("%-15s", label);
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i ? " " : "", json_string_value(json_array_get(names, i)));
    putchar('\n');
}

static void info(const arguments *given) {
    const char *isa;
    check(mxn_isa(given->options, &isa, &failure));
    json_t *architectures = allocated(json_array()), *formats = allocated(json_array());
    for (size_t i = 0; mxn_architecture_at(i); i++)
        append_json(architectures, json_string(mxn_architecture_at(i)));
    for (size_t i = 0; mxn_format_at(i) >= 0; i++)
        append_json(formats, json_string(mxn_format_name(mxn_format_at(i))));

    if (given->values[FLAG_JSON]) {
        print_json(json_pack("{ss ss si sO sO}", "version", VERSION, "isa", isa, "threads",
                             mxn_default_threads(), "architectures", architectures, "formats", formats),
                   JSON_INDENT(2));
    } else {
        printf("%-15s%s\n%-15s%s\n%-15s%d\n", "version", VERSION, "isa", isa, "threads",
               mxn_default_threads());
        print_names("architectures", architectures);
        print_names("formats", formats);
    }
    json_decref(architectures);
    json_decref(formats);
}

const command info_command = {
    .name = "info",
    .summary = "List the supported architectures and formats.",
    .details = "It also names the instruction set and the thread count that this machine gets.\n",
    .flags = {FLAG_JSON, FLAG_ISA, FLAG_HELP},
    .run = info,
};
