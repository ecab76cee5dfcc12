/* Calls the Simple library in stats.smp, which says how to build this. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "stats.h"

static double square(double x) { return x * x; }

static void show(const char *title, const flt_array *values) {
    Summary *summary = stats_summarize(values);
    printf("%s: ", title);
    if (!summary) {
        puts("nothing");
        return;
    }
    stats_print(summary);
    printf("  mean %.3f, deviation %.3f\n", summary->mean, summary->deviation);
}

int main(void) {
    /* Arrays that Simple made, by calling back into C. */
    show("squares", stats_sample(square, 0, 3, 4));
    show("no squares", stats_sample(square, 0, 3, 0));

    /* An array that C lays out itself. */
    static const double marks[] = {2, 4, 4, 4, 5, 5, 7, 9};
    flt_array *ours = malloc(sizeof *ours + sizeof marks);
    if (!ours) return 1;
    ours->length = sizeof marks / sizeof *marks;
    memcpy(ours->data, marks, sizeof marks);
    show("marks", ours);
    free(ours);
    return 0;
}
