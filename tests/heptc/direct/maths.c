#include <string.h>

#include "maths_types.h"

typedef struct { int heavy; Maths__small r; int n; } Maths__weigh_out;

void Maths__weigh_step(Maths__small s, Maths__large l, int t[2], char *name, Maths__weigh_out *out) {
    out->heavy = l.flags[1] && t[1] ? 512 : 0;
    out->r = (Maths__small){!s.lit, 2 * s.gain};
    out->n = l.values[4] + (int)strlen(name);
}
