/* What the libraries in a user's program and unfuse say to each other. `link.rs` is the other side. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

typedef uint64_t word;
enum { REGISTER_WORDS = 6, WORDS = 22, NAME_BYTES = 64 };

/* The first character of a name says what kind of request it is. */
struct request {
    word thread, caller;
    char name[NAME_BYTES];
    word words[WORDS];
};

/* The folder with the libraries and the socket. */
static inline const char *stage(void) {
    static char *folder;
    if (!folder && getenv("UNFUSE_STAGE")) folder = strdup(getenv("UNFUSE_STAGE"));
    return folder;
}

static inline int staged(const char *name, char path[PATH_MAX]) {
    return stage() && snprintf(path, PATH_MAX, "%s/%s", stage(), name) < PATH_MAX && !access(path, F_OK);
}

/* To go on without unfuse would be to run other code than the user thinks. */
static inline _Noreturn void give_up(const char *what) {
    dprintf(2, "unfuse: %s: %s\n", what, errno ? strerror(errno) : "the run has ended");
    _exit(2);
}

/* By way of a descriptor, since a socket's path must be short. Gives -1 once the run has ended. */
static inline int dial(void) {
    struct sockaddr_un address = {AF_UNIX};
    int folder = stage() ? syscall(SYS_openat, AT_FDCWD, stage(), O_PATH | O_CLOEXEC) : -1;
    if (folder < 0) return -1;
    int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), result;
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
    do result = connect(line, (struct sockaddr *)&address, sizeof address);
    while (result && errno == EINTR);
    if (result) close(line);
    close(folder);
    return result ? -1 : line;
}

static inline void transfer(int line, void *bytes, size_t count, int is_sending) {
    for (char *at = bytes; count;) {
        errno = 0;
        ssize_t done = is_sending ? send(line, at, count, MSG_NOSIGNAL) : recv(line, at, count, 0);
        if (done < 0 && errno == EINTR) continue;
        if (done <= 0) give_up(errno == EFAULT ? "the program gave CUDA a bad pointer" : "cannot reach unfuse");
        at += done, count -= done;
    }
}

static inline void put(int line, const void *bytes, size_t count) { transfer(line, (void *)bytes, count, 1); }
static inline void get(int line, void *bytes, size_t count) { transfer(line, bytes, count, 0); }

/* Asks about a file on a line of its own, and gives that line with the answer's first word read. */
static inline int ask_about(char kind, const char *path, word *answer) {
    struct request request = {.name = {kind}, .words = {strlen(path)}};
    int line = dial();
    if (line < 0) return -1;
    put(line, &request, sizeof request);
    put(line, path, request.words[0]);
    get(line, answer, sizeof *answer);
    return line;
}
