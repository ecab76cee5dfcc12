// Counts the lines of each file that it is given, in the first granted folder, or else of standard input.
//
// It calls WASI without a C library, which keeps `lines.wasm` small enough to read. That is made by
//
//     clang --target=wasm32 -Os -ffreestanding -nostdlib -Wl,--strip-debug lines.c -o lines.wasm

#define WASI(name) __attribute__((import_module("wasi_snapshot_preview1"), import_name(#name))) name

typedef struct { const char *bytes; unsigned length; } Buffer;

int WASI(args_sizes_get)(unsigned *count, unsigned *bytes);
int WASI(args_get)(char **words, char *bytes);
int WASI(path_open)(int folder, int lookup, const char *path, unsigned length, int how, long long rights,
                    long long inherited, int flags, int *file);
int WASI(fd_read)(int file, const Buffer *buffers, unsigned count, unsigned *moved);
int WASI(fd_write)(int file, const Buffer *buffers, unsigned count, unsigned *moved);
int WASI(fd_close)(int file);
_Noreturn void WASI(proc_exit)(int status);

enum { INPUT, OUTPUT, ERRORS, FIRST_FOLDER, FOLLOW_LINKS = 1, RIGHT_TO_READ = 2 };

static unsigned length_of(const char *text) {
    unsigned length = 0;
    while (text[length]) length++;
    return length;
}

static void say(int stream, const char *text) {
    unsigned written;
    fd_write(stream, &(Buffer){text, length_of(text)}, 1, &written);
}

static void say_number(int stream, unsigned long long number) {
    if (number >= 10) say_number(stream, number / 10);
    say(stream, (char[]){'0' + number % 10, 0});
}

static void check(int error, const char *name) {
    if (!error) return;
    say(ERRORS, name), say(ERRORS, ": error "), say_number(ERRORS, error), say(ERRORS, "\n");
    proc_exit(1);
}

static void count_lines(int file, const char *name) {
    static char bytes[1 << 16];
    unsigned long long lines = 0;
    unsigned length;
    do {
        check(fd_read(file, &(Buffer){bytes, sizeof bytes}, 1, &length), name);
        for (unsigned i = 0; i < length; i++) lines += bytes[i] == '\n';
    } while (length);
    say_number(OUTPUT, lines), say(OUTPUT, " "), say(OUTPUT, name), say(OUTPUT, "\n");
}

void _start(void) {
    unsigned count, size;
    args_sizes_get(&count, &size);
    char *words[count], bytes[size];
    args_get(words, bytes);
    if (count == 1) count_lines(INPUT, "-");
    for (unsigned i = 1; i < count; i++) {
        int file;
        int error = path_open(FIRST_FOLDER, FOLLOW_LINKS, words[i], length_of(words[i]), 0, RIGHT_TO_READ, 0, 0, &file);
        check(error, words[i]);
        count_lines(file, words[i]);
        fd_close(file);
    }
}
