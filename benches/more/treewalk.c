// A tree-walking interpreter whose nodes hold function values; it counts the Collatz steps of 1 .. arg.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct Node Node;
typedef int64_t (*Action)(const Node *, int64_t *);

struct Node {
    Action action;
    int64_t value;
    Node *first;
    Node *second;
    Node *third;
};

static int64_t eval(const Node *node, int64_t *vars) {
    return node ? node->action(node, vars) : 0;
}

static int64_t do_number(const Node *n, int64_t *vars) { return n->value; }
static int64_t do_load(const Node *n, int64_t *vars) { return vars[n->value]; }
static int64_t do_store(const Node *n, int64_t *vars) { return vars[n->value] = eval(n->first, vars); }
static int64_t do_add(const Node *n, int64_t *vars) { return eval(n->first, vars) + eval(n->second, vars); }
static int64_t do_mul(const Node *n, int64_t *vars) { return eval(n->first, vars) * eval(n->second, vars); }
static int64_t do_and(const Node *n, int64_t *vars) { return eval(n->first, vars) & eval(n->second, vars); }
static int64_t do_shift(const Node *n, int64_t *vars) { return eval(n->first, vars) >> eval(n->second, vars); }
static int64_t do_less(const Node *n, int64_t *vars) { return eval(n->first, vars) < eval(n->second, vars); }

static int64_t do_both(const Node *n, int64_t *vars) {
    eval(n->first, vars);
    return eval(n->second, vars);
}

static int64_t do_if(const Node *n, int64_t *vars) {
    return eval(n->first, vars) ? eval(n->second, vars) : eval(n->third, vars);
}

static int64_t do_while(const Node *n, int64_t *vars) {
    while (eval(n->first, vars))
        eval(n->second, vars);
    return 0;
}

static Node *make(Node fields) {
    Node *node = malloc(sizeof *node);
    *node = fields;
    return node;
}

static Node *number(int64_t k) { return make((Node){.action = do_number, .value = k}); }
static Node *load(int64_t slot) { return make((Node){.action = do_load, .value = slot}); }
static Node *store(int64_t slot, Node *e) { return make((Node){.action = do_store, .value = slot, .first = e}); }
static Node *pair(Action op, Node *a, Node *b) { return make((Node){.action = op, .first = a, .second = b}); }
static Node *choose(Node *test, Node *yes, Node *no) {
    return make((Node){.action = do_if, .first = test, .second = yes, .third = no});
}
static Node *increment(int64_t slot) { return store(slot, pair(do_add, load(slot), number(1))); }

enum { START, X, STEPS };

static int64_t run(int64_t arg) {
    Node *odd = pair(do_and, load(X), number(1));
    Node *rise = pair(do_add, pair(do_mul, load(X), number(3)), number(1));
    Node *fall = pair(do_shift, load(X), number(1));
    Node *step = pair(do_both, store(X, choose(odd, rise, fall)), increment(STEPS));
    Node *orbit = pair(do_while, pair(do_less, number(1), load(X)), step);
    Node *body = pair(do_both, store(X, increment(START)), orbit);
    Node *program = pair(do_while, pair(do_less, load(START), number(arg)), body);
    int64_t *vars = calloc(3, sizeof *vars);
    eval(program, vars);
    return vars[STEPS] * 31 + vars[START];
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
