// Uses library.smp from several threads, from a signal handler and through callbacks. Takes how much garbage to make.
#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>

typedef struct Node { int64_t value; struct Node *next; } Node;
typedef struct { Node *list; } Out;
int64_t sum(Node *), churn(int64_t, int64_t), extend(Node *), fill(Out *), give(int64_t), nest(int64_t), abandon(void);
typedef struct { uint32_t length; Node *data[]; } Nodes;
int64_t cut(Node *), clear(Nodes *);
Node *make(int64_t);
Nodes *wide(int64_t);

static int64_t rounds;
static uintptr_t hidden;
static jmp_buf escape;
static _Thread_local int is_doomed;

int64_t through_c(int64_t (*function)(int64_t), int64_t argument) { return function(argument); }
int64_t hide(Node *node) { return hidden = ~(uintptr_t)node, 0; }

int64_t leave(void) {
    if (is_doomed) pthread_exit(NULL);
    longjmp(escape, 1);
}

static void *work(void *seed) {
    Node *own = make((intptr_t)seed);
    assert(churn((intptr_t)seed, rounds) == 4950 + 100 * (intptr_t)seed);
    assert(nest(20) == 4950 + 21 * 45 + 10 * 210);
    assert(sum(own) == 4950 + 100 * (intptr_t)seed);
    return NULL;
}

static void *die(void *unused) { return is_doomed = 1, abandon(), unused; }
static void on_alarm(int signal) { assert(churn(signal, 1) == 4950 + 100 * signal); }

// Leaves a visit behind whose stack is gone.
static void lose_a_thread(void) {
    size_t size = 1 << 20;
    void *stack = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, size);
    pthread_create(&thread, &attributes, die, NULL);
    pthread_join(thread, NULL);
    mprotect(stack, size, PROT_NONE);
}

int main(int argc, char **argv) {
    rounds = atoll(argv[argc - 1]);
    Node *returned = make(1), *extended = make(0);
    Out *out = calloc(1, sizeof *out);
    extend(extended), fill(out), give(5);
    // C has followed these from objects that it was given, before and after they came there. Then nothing leads to them.
    Node *parent = make(0), *child = parent->next, *grandchild = child->next, *adopter = make(0);
    extend(adopter);
    Node *adopted = adopter->next, *its_child = adopted->next;
    Nodes *all = wide(1000);
    Node *element = all->data[999];
    cut(child), cut(parent), cut(adopted), cut(adopter), clear(all);
    for (volatile int i = 0; i < 3; i++)
        if (!setjmp(escape)) abandon();
    lose_a_thread();

    signal(SIGALRM, on_alarm);
    struct itimerval often = {{0, 50000}, {0, 1000}}, never = {0};
    setitimer(ITIMER_REAL, &often, NULL);
    pthread_t threads[4];
    for (intptr_t i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, (void *)(1000 * i));
    work((void *)9);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &never, NULL);

    assert(sum(returned) == 5050 && sum(extended) == 99 + 4950);
    assert(sum(out->list) == 5650 && sum((Node *)~hidden) == 4955);
    assert(sum(child) == 98 && sum(grandchild) == 4753 && sum(adopted) == 99 && sum(its_child) == 4851);
    assert(sum(element) == 1999);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld", usage.ru_maxrss >> 10);
}
