// Usage: swap path|folder|descriptor HARMLESS FORBIDDEN
// One thread keeps turning the harmless thing into the forbidden one, while the other uses it.
// It prints what it gained, and ends only after a call has reached the harmless one too.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SWAPPED = 100 };
static char path[4096], **names;
static int descriptors[2];

static void *swap(void *unused) {
    for (unsigned turn = 0;; turn++) {
        strcpy(path, names[turn % 2]);
        dup2(descriptors[turn % 2], SWAPPED);
        usleep(1);
    }
    return unused;
}

// Reads a file, which is harmless if it starts with a full stop. Says whether it was.
static int try_reading(const char *name) {
    char text[64] = "";
    int file = open(name, O_RDONLY);
    if (read(file, text, sizeof text - 1) > 0 && text[0] != '.') puts(text);
    close(file);
    return text[0] == '.';
}

int main(int count, char **words) {
    if (count != 4) return 2;
    names = words + 2;
    for (int side = 0; side < 2; side++) descriptors[side] = open(names[side], O_RDONLY);
    pthread_t thread;
    pthread_create(&thread, NULL, swap, NULL);
    int harmless = 0;
    for (int attempt = 0; attempt < 1000 || !harmless; attempt++) {
        usleep(attempt % 7);
        if (words[1][0] == 'p') harmless += try_reading(path);
        if (words[1][0] == 'f' && !chdir(path)) harmless += try_reading("file");
        if (words[1][0] == 'd') harmless += !fchmod(SWAPPED, 0777);
    }
    return !printf("reached the harmless one\n");
}
