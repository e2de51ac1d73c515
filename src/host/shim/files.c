/* Tells unfuse of each file before the program changes it, so that it can be put back after the run. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include "wire.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/stat.h>

/* What is about to change: a file through any links, a name, or a name with all below it. Or what is new,
 * or is being moved into a cache. */
enum change { CONTENT = 'c', ENTRY = 'e', TREE = 't', MADE = 'm', CACHED = 'l' };

/* While the thread fills a compiler's cache, which is to last. `python/` calls this. */
static __thread int pauses;
void unfuse_pause_journal(int step) { pauses += step; }

static void tell(enum change change, int folder, const char *path) {
    static int is_wanted = -1;
    char base[PATH_MAX] = "", whole[2 * PATH_MAX], link[32];
    int saved_error = errno;
    word answer;
    if (is_wanted < 0) is_wanted = staged("journal", whole);
    if (pauses && change == TREE) change = CACHED;
    if (is_wanted && path && (!pauses || change == CACHED)) {
        snprintf(link, sizeof link, folder == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/%d", folder);
        if (*path == '/' || readlink(link, base, sizeof base - 1) > 0) {
            snprintf(whole, sizeof whole, *path == '/' ? "%s%s" : "%s/%s", base, path);
            int line = ask_about(change, whole, &answer);
            if (line >= 0) close(line);
            if (line >= 0 && answer) _exit(2);
        }
    }
    errno = saved_error;
}

static void opening(int folder, const char *path, int flags) {
    if ((flags & O_ACCMODE) != O_RDONLY || flags & (O_CREAT | O_TRUNC)) tell(CONTENT, folder, path);
}

static void opening_stream(const char *path, const char *mode) {
    if (*mode != 'r' || strchr(mode, '+')) tell(CONTENT, AT_FDCWD, path);
}

#define NEXT(name) ({ static void *next; (__typeof__(&name))(next ? next : (next = dlsym(RTLD_NEXT, #name))); })
#define BEFORE(type, name, parameters, arguments, telling) \
    type name parameters { telling; return NEXT(name) arguments; }
#define MODE ({ va_list rest; va_start(rest, flags); int mode = va_arg(rest, int); va_end(rest); mode; })
#define HERE(change, path) tell(change, AT_FDCWD, path)
#define MAKES(name, parameters, arguments) \
    int name parameters { int file = NEXT(name) arguments; if (file >= 0) HERE(MADE, path); return file; }

#define FOR_OFFSETS(bits, offset) \
    int __open##bits##_2(const char *, int), __openat##bits##_2(int, const char *, int); \
    BEFORE(int, open##bits, (const char *path, int flags, ...), (path, flags, MODE), opening(AT_FDCWD, path, flags)) \
    BEFORE(int, openat##bits, (int at, const char *path, int flags, ...), (at, path, flags, MODE), opening(at, path, flags)) \
    BEFORE(int, __open##bits##_2, (const char *path, int flags), (path, flags), opening(AT_FDCWD, path, flags)) \
    BEFORE(int, __openat##bits##_2, (int at, const char *path, int flags), (at, path, flags), opening(at, path, flags)) \
    BEFORE(int, creat##bits, (const char *path, mode_t mode), (path, mode), HERE(CONTENT, path)) \
    BEFORE(int, truncate##bits, (const char *path, offset size), (path, size), HERE(CONTENT, path)) \
    BEFORE(FILE *, fopen##bits, (const char *path, const char *mode), (path, mode), opening_stream(path, mode)) \
    BEFORE(FILE *, freopen##bits, (const char *path, const char *mode, FILE *old), (path, mode, old), opening_stream(path, mode)) \
    MAKES(mkstemp##bits, (char *path), (path)) \
    MAKES(mkostemp##bits, (char *path, int flags), (path, flags)) \
    MAKES(mkstemps##bits, (char *path, int suffix), (path, suffix)) \
    MAKES(mkostemps##bits, (char *path, int suffix, int flags), (path, suffix, flags))
FOR_OFFSETS(, off_t)
FOR_OFFSETS(64, off64_t)

BEFORE(int, unlink, (const char *path), (path), HERE(ENTRY, path))
BEFORE(int, remove, (const char *path), (path), HERE(ENTRY, path))
BEFORE(int, rmdir, (const char *path), (path), HERE(ENTRY, path))
BEFORE(int, mkdir, (const char *path, mode_t mode), (path, mode), HERE(ENTRY, path))
BEFORE(int, link, (const char *old, const char *path), (old, path), HERE(ENTRY, path))
BEFORE(int, symlink, (const char *old, const char *path), (old, path), HERE(ENTRY, path))
BEFORE(int, unlinkat, (int at, const char *path, int flags), (at, path, flags), tell(ENTRY, at, path))
BEFORE(int, mkdirat, (int at, const char *path, mode_t mode), (at, path, mode), tell(ENTRY, at, path))
BEFORE(int, symlinkat, (const char *old, int at, const char *path), (old, at, path), tell(ENTRY, at, path))
BEFORE(int, linkat, (int from, const char *old, int at, const char *path, int flags), (from, old, at, path, flags), tell(ENTRY, at, path))

#define MOVING(from, at) tell(TREE, from, old); tell(TREE, at, path)
BEFORE(int, rename, (const char *old, const char *path), (old, path), MOVING(AT_FDCWD, AT_FDCWD))
BEFORE(int, renameat, (int from, const char *old, int at, const char *path), (from, old, at, path), MOVING(from, at))
int renameat2(int, const char *, int, const char *, unsigned);
BEFORE(int, renameat2, (int from, const char *old, int at, const char *path, unsigned flags), (from, old, at, path, flags), MOVING(from, at))

char *mkdtemp(char *path) {
    char *made = NEXT(mkdtemp)(path);
    if (made) HERE(MADE, made);
    return made;
}
