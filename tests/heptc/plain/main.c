#include <stdio.h>

#include "main_loop.h"

int main(void) {
    Shapes__mixed m = {1, Shapes__Bar, 0.25f}, n = {0, Shapes__kind_of_string("Box"), 100.0f};
    Shapes__pair p = {3.0f, 4.0f};
    int t[2] = {0, 1};
    Main_loop__crowded_out c;
    Main_loop__crowded_step(1, 2, 3, 4, 5, m, p, Shapes__origin, n, 6, t, 256, &c);
    printf("%d %.2f %d %d%d%d", c.ints, c.floats, c.both, c.copy.flags[0], c.copy.flags[1], c.copy.flags[2]);
    printf(" %.1f\n", c.copy.at_prime.x);

    Shapes__row row = {1, 2, 3};
    Main_loop__stateless_out s;
    char name[8];
    Main_loop__stateless_step(row, &s);
    printf("%d %s %s %d\n", s.y[0], string_of_Shapes__kind(Shapes__Bar, name), Shapes__title, Shapes__zeros[1][1]);

    Main_loop__count_mem mem;
    Main_loop__count_out out = {0, 9};
    Main_loop__count_reset(&mem);
    Main_loop__count_step(0, NULL, &out, &mem);
    printf("%d %d\n", out.n, out.seen);
    Main_loop__count_step(1, t, &out, &mem);
    printf("%d %d %d\n", out.n, out.seen, between(9, 3));
    return 0;
}
