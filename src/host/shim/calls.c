/* Hands each CUDA call to unfuse, and does in this process what unfuse then asks. It knows nothing of
 * CUDA but the calls that are too frequent to be sent one by one. */
#include "wire.h"

#include <dlfcn.h>
#include <pthread.h>

enum order { RETURN = 1, READ, WRITE, STRING, GATHER, INVOKE, SYMBOL };
enum { NOT_PERMITTED = 800, MOST_PARAMETER_BYTES = 32 << 10 };
typedef word function(word, word, word, word, word, word, word, word, word, word, word, word);

static pthread_mutex_t line_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static int line = -1;
static __thread int is_inside;

/* Registrations wait here for the next call. They are kept, since a forked child must send them again. */
static struct request *registered;
static size_t count, room, sent;

static __thread struct configuration {
    word words[REGISTER_WORDS];
    struct configuration *below;
} *configurations;

static void start_afresh(void) {
    if (line >= 0) close(line);
    line = -1, sent = 0;
    line_lock = log_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

__attribute__((constructor)) static void load(void) {
    stage();
    pthread_atfork(NULL, NULL, start_afresh);
}

/* In the program's own scope, or else in that library of the stage. */
static void *find(const char *library, const char *name) {
    char path[PATH_MAX];
    if (!*library) return dlsym(RTLD_DEFAULT, name);
    void *handle = staged(library, path) ? dlopen(path, RTLD_LAZY) : NULL;
    return handle ? dlsym(handle, name) : NULL;
}

static word invoke(void *address, const word *w) {
    return ((function *)address)(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11]);
}

static word obey(void) {
    static char gathered[MOST_PARAMETER_BYTES];
    static word sizes[MOST_PARAMETER_BYTES];
    for (;;) {
        word order[3], words[12], result = 0;
        char names[2][NAME_BYTES];
        get(line, order, sizeof order);
        void *address = (void *)order[1];
        switch (order[0]) {
        case RETURN: return order[1];
        case READ: put(line, address, order[2]); break;
        case WRITE: get(line, address, order[2]); break;
        case STRING:
            result = strlen(address);
            put(line, &result, sizeof result);
            put(line, address, result);
            break;
        case GATHER:
            get(line, sizes, order[2] * sizeof *sizes);
            for (word n = 0; n < order[2]; result += sizes[n++]) memcpy(gathered + result, ((void **)address)[n], sizes[n]);
            put(line, gathered, result);
            break;
        case INVOKE:
            get(line, words, sizeof words);
            result = invoke(address, words);
            put(line, &result, sizeof result);
            break;
        case SYMBOL:
            get(line, names, sizeof names);
            result = (word)find(names[0], names[1]);
            put(line, &result, sizeof result);
        }
    }
}

static word note_registration(struct request *request) {
    word handle = 0;
    if (!strcmp(request->name + 1, "__cudaRegisterFatBinary")) {
        word *cell = malloc(sizeof *cell);
        *cell = request->words[0];
        handle = request->words[1] = (word)cell;
    }
    pthread_mutex_lock(&log_lock);
    if (count == room && !(registered = realloc(registered, (room = 2 * room + 64) * sizeof *request)))
        give_up("cannot register a kernel");
    registered[count++] = *request;
    pthread_mutex_unlock(&log_lock);
    return handle;
}

static word push_configuration(const word *words) {
    struct configuration *top = malloc(sizeof *top);
    if (!top) give_up("cannot start a launch");
    memcpy(top->words, words, sizeof top->words);
    top->below = configurations, configurations = top;
    return 0;
}

static word pop_configuration(const word *to) {
    enum { MISSING_CONFIGURATION = 52, DIM3 = 12 };
    struct configuration *top = configurations;
    if (!top) return MISSING_CONFIGURATION;
    memcpy((void *)to[0], top->words, DIM3);
    memcpy((void *)to[1], top->words + 2, DIM3);
    *(word *)to[2] = top->words[4], *(word *)to[3] = top->words[5];
    configurations = top->below;
    free(top);
    return 0;
}

/* `frame` holds the six registers, a gap, the return address and then the caller's stack. */
__attribute__((used)) static word serve(const char *name, const word *frame) {
    struct request request = {(word)pthread_self(), frame[REGISTER_WORDS + 1]};
    strncpy(request.name, name, NAME_BYTES - 1);
    memcpy(request.words, frame, REGISTER_WORDS * sizeof *frame);
    memcpy(request.words + REGISTER_WORDS, frame + REGISTER_WORDS + 2, (WORDS - REGISTER_WORDS) * sizeof *frame);
    if (!strcmp(name + 1, "__cudaPushCallConfiguration")) return push_configuration(request.words);
    if (!strcmp(name + 1, "__cudaPopCallConfiguration")) return pop_configuration(request.words);
    if (!strncmp(name + 1, "__cudaRegister", 14) || !strncmp(name + 1, "__cudaUnregister", 16))
        return note_registration(&request);
    /* From the real driver itself, or from a callback, which must not call CUDA. */
    if (is_inside) return *name == 'g' ? invoke(find("libunfuse-driver.so", name + 1), request.words) : NOT_PERMITTED;

    int saved_error = errno;
    pthread_mutex_lock(&line_lock);
    is_inside = 1;
    if (line < 0 && (line = dial()) < 0) give_up("cannot reach unfuse");
    pthread_mutex_lock(&log_lock);
    put(line, registered + sent, (count - sent) * sizeof request);
    sent = count;
    pthread_mutex_unlock(&log_lock);
    put(line, &request, sizeof request);
    word result = obey();
    is_inside = 0;
    pthread_mutex_unlock(&line_lock);
    errno = saved_error;
    return result;
}

/* Every stand-in jumps here, with its name in r11. */
__asm__(".text\n.globl unfuse_enter\n.type unfuse_enter, @function\nunfuse_enter:\n"
        ".cfi_startproc\nendbr64\nsub $56, %rsp\n.cfi_adjust_cfa_offset 56\n"
        "mov %rdi, (%rsp)\nmov %rsi, 8(%rsp)\nmov %rdx, 16(%rsp)\nmov %rcx, 24(%rsp)\nmov %r8, 32(%rsp)\nmov %r9, 40(%rsp)\n"
        "mov %r11, %rdi\nmov %rsp, %rsi\ncall serve\n"
        "add $56, %rsp\n.cfi_adjust_cfa_offset -56\nret\n.cfi_endproc\n");
