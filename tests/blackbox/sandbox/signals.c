// Usage: signals CASE
// Makes system calls while signals arrive, and prints what came of them.

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void count(int signal) { handled += signal != 0; }

// The handler has no SA_RESTART, like those of dash and Python.
static void tick_every(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count}, NULL);
    setitimer(ITIMER_REAL, &timer, NULL);
}

static void report(const char *call, int result) {
    if (result < 0 && errno == EINTR) printf("%s was interrupted\n", call);
}

static int listen_on_loopback(struct sockaddr_in *address, int backlog) {
    int server = socket(AF_INET, SOCK_STREAM, 0);
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    bind(server, (void *)address, sizeof *address);
    getsockname(server, (void *)address, &(socklen_t){sizeof *address});
    listen(server, backlog);
    return server;
}

// None of these calls waits, so no signal can make one fail.
static void storm(void) {
    struct sockaddr_in address;
    listen_on_loopback(&address, 1);
    int rounds = 0, pair[2];
    tick_every(300);
    for (; rounds < 200 || handled < 200; rounds++) {
        report("execve", execl("/proc/self/none", "none", NULL));
        report("umount", umount("/proc/self/none"));
        int udp = socket(AF_INET, SOCK_DGRAM, 0), local = socket(AF_UNIX, SOCK_STREAM, 0);
        report("socket", local);
        report("connect", connect(udp, (void *)&address, sizeof address));
        // Closing a watcher is slow, so this one is refused for its flags, after the sandbox has seen it.
        report("inotify_init1", inotify_init1(-1));
        int paired = socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
        report("socketpair", paired);
        if (paired == 0) close(pair[0]), close(pair[1]);
        close(udp), close(local);
    }
}

// The server accepts nothing, so its queue fills and a connection has to wait.
static void waiting_connect(void) {
    struct sockaddr_in address;
    listen_on_loopback(&address, 0);
    tick_every(50000);
    while (connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, sizeof address) == 0) {}
    report("connect", -1);
}

// The first child's SIGCHLD is ignored, and only the second child's byte should end the wait.
static void start_children(int socket) {
    if (fork() == 0) usleep(100000), _exit(0);
    if (fork() == 0) usleep(400000), _exit(write(socket, "x", 1) != 1);
}

static void ignored_signal(void) {
    int pair[2], poller = epoll_create1(0);
    char byte;
    struct epoll_event event = {.events = EPOLLIN};
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &event);
    start_children(pair[1]);
    report("epoll_wait", epoll_wait(poller, &event, 1, -1));
    report("read", read(pair[0], &byte, 1));
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 100}, sizeof(struct timeval));
    start_children(pair[1]);
    report("read", read(pair[0], &byte, 1));
    while (wait(NULL) > 0) {}
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    if (!strcmp(argv[1], "storm")) storm();
    if (!strcmp(argv[1], "waiting-connect")) waiting_connect();
    if (!strcmp(argv[1], "ignored-signal")) ignored_signal();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    puts("done");
}
