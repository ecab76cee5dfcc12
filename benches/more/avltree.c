// An AVL tree under arg random insertions, removals and lookups.
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    int64_t seed;
} Random;

static int64_t below(Random *random, int64_t limit) {
    random->seed = random->seed * 6364136223846793005 + 1442695040888963407;
    return ((int64_t)((uint64_t)random->seed >> 33) * limit) >> 31;
}

typedef struct Node {
    int64_t key;
    int64_t height;
    struct Node *left;
    struct Node *right;
} Node;

static int64_t height_of(const Node *node) { return node ? node->height : 0; }
static int64_t tilt(const Node *node) { return node ? height_of(node->left) - height_of(node->right) : 0; }

static Node *measure(Node *node) {
    int64_t left = height_of(node->left);
    int64_t right = height_of(node->right);
    node->height = 1 + (left > right ? left : right);
    return node;
}

static Node *rotate_right(Node *node) {
    Node *pivot = node->left;
    node->left = pivot->right;
    pivot->right = measure(node);
    return measure(pivot);
}

static Node *rotate_left(Node *node) {
    Node *pivot = node->right;
    node->right = pivot->left;
    pivot->left = measure(node);
    return measure(pivot);
}

static Node *rebalance(Node *node) {
    int64_t lean = tilt(node);
    if (lean > 1) {
        if (tilt(node->left) < 0)
            node->left = rotate_left(node->left);
        return rotate_right(node);
    }
    if (lean < -1) {
        if (tilt(node->right) > 0)
            node->right = rotate_right(node->right);
        return rotate_left(node);
    }
    return measure(node);
}

static Node *insert(Node *node, int64_t wanted) {
    if (!node) {
        Node *leaf = calloc(1, sizeof *leaf);
        leaf->key = wanted;
        leaf->height = 1;
        return leaf;
    }
    if (wanted < node->key)
        node->left = insert(node->left, wanted);
    else if (wanted > node->key)
        node->right = insert(node->right, wanted);
    return rebalance(node);
}

static Node *erase(Node *node, int64_t wanted) {
    if (!node)
        return NULL;
    if (wanted < node->key)
        node->left = erase(node->left, wanted);
    else if (wanted > node->key)
        node->right = erase(node->right, wanted);
    else {
        if (!node->left)
            return node->right;
        if (!node->right)
            return node->left;
        Node *successor = node->right;
        while (successor->left)
            successor = successor->left;
        node->key = successor->key;
        node->right = erase(node->right, successor->key);
    }
    return rebalance(node);
}

static bool contains(const Node *node, int64_t wanted) {
    while (node) {
        if (wanted == node->key)
            return true;
        node = wanted < node->key ? node->left : node->right;
    }
    return false;
}

static int64_t run(int64_t arg) {
    Random random = {1};
    Node *root = NULL;
    int64_t keys = arg / 128 + 40;
    int64_t sum = 0;
    for (int64_t i = 0; i < arg; i++) {
        int64_t key = below(&random, keys);
        int64_t action = below(&random, 8);
        if (action < 3)
            root = insert(root, key);
        else if (action == 3)
            root = erase(root, key);
        else
            sum = sum * 31 + contains(root, key);
    }
    return sum + height_of(root);
}

int main(int argc, char **argv) {
    int64_t arg = argc > 1 ? atoll(argv[1]) : 1;
    printf("%" PRId64 "\n", run(arg));
    return 0;
}
