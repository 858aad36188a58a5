// Runs `touch good` again and again while another thread turns it into `touch evil`, or into
// `mkdir good`. It ends once the change has won: the wrong thing was made, or the child was killed.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char program[] = "/usr/bin/touch", argument[] = "good";
static int of_program;
static volatile int started;

static void *change(void *unused) {
    for (unsigned turn = 0;; turn++) {
        if (of_program) memcpy(program + 9, turn % 2 ? "touch" : "mkdir", 5);
        else memcpy(argument, turn % 2 ? "good" : "evil", 4);
        started = 1;
        usleep(1);
    }
    return unused;
}

int main(int count, char **words) {
    of_program = count > 1 && !strcmp(words[1], "program");
    for (int attempt = 0; attempt < 20000; attempt++) {
        unlink("good");
        if (!fork()) {
            pthread_t thread;
            pthread_create(&thread, NULL, change, NULL);
            while (!started) usleep(attempt % 97);
            execv(program, (char *[]){"x", argument, NULL});
            _exit(1);
        }
        int status;
        struct stat found;
        wait(&status);
        if (!stat("evil", &found) || (!stat("good", &found) && S_ISDIR(found.st_mode))) return !puts("ran");
        if (WIFSIGNALED(status)) return !puts("killed");
    }
    return 1;
}
