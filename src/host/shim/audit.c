/* Watches the dynamic loader: it swaps NVIDIA's libraries for the stage's, and sends the functions of
 * a static runtime to unfuse before any constructor can call them. */
#include "wire.h"

#include <link.h>
#include <sys/mman.h>

/* A function of the runtime, or by the kind '>' the place that all of them are to jump to. */
struct patch {
    word offset;
    char name[NAME_BYTES];
};

/* mov r11, NAME; jmp [rip]; ENTER */
struct __attribute__((packed)) thunk {
    char load[2];
    word name;
    char jump[6];
    word enter;
    char text[NAME_BYTES];
};

static struct object {
    struct link_map *map;
    struct patch *patches;
    word count;
    struct object *next;
} *fresh;
static word enter;

unsigned la_version(unsigned version) {
    stage();
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    static char path[PATH_MAX];
    char real[PATH_MAX];
    const char *file = basename(name);
    if (!strcmp(file, "libcuda.so") || !strncmp(file, "libcuda.so.", 11))
        return staged("libcuda.so.1", path) ? path : (char *)name;
    if (strncmp(file, "libcudart", 9)) return (char *)name;
    if (file != name && realpath(name, real)) file = basename(real);
    const char *own = strstr(file, ".so.12") ? "libcudart.so.12" : strstr(file, ".so.13") ? "libcudart.so.13" : NULL;
    return own && staged(own, path) ? path : (char *)name;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    char path[PATH_MAX];
    struct object object = {map, .next = fresh};
    if (!realpath(*map->l_name ? map->l_name : "/proc/self/exe", path)) return 0;
    int line = ask_about('o', path, &object.count);
    if (line < 0) return 0;
    if (object.count) {
        if (!(object.patches = calloc(object.count, sizeof *object.patches)) || !(fresh = malloc(sizeof object)))
            give_up("cannot take over the CUDA runtime");
        get(line, object.patches, object.count * sizeof *object.patches);
        *fresh = object;
    }
    close(line);
    if (object.count && *object.patches->name == '>') enter = map->l_addr + object.patches->offset, fresh->count = 0;
    return 0;
}

/* The patches come in ascending order. The runtime's functions are 16 bytes apart or more. */
static void take_over(struct object *object) {
    static const char JUMP[6] = {0xff, 0x25};
    word base = object->map->l_addr, page = getpagesize(), size = object->count * sizeof(struct thunk);
    word start = (base + object->patches->offset) & -page, end = base + object->patches[object->count - 1].offset + 16;
    struct thunk *thunks = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!enter || thunks == MAP_FAILED || mprotect((void *)start, end - start, PROT_READ | PROT_WRITE))
        give_up("cannot take over the CUDA runtime");
    for (word n = 0; n < object->count; n++) {
        struct thunk *thunk = thunks + n;
        char *function = (char *)(base + object->patches[n].offset);
        *thunk = (struct thunk){{0x49, 0xbb}, (word)thunk->text, {0xff, 0x25}, enter};
        memcpy(thunk->text, object->patches[n].name, NAME_BYTES);
        memcpy(function, JUMP, sizeof JUMP);
        memcpy(function + sizeof JUMP, &thunk, sizeof thunk);
    }
    if (mprotect(thunks, size, PROT_READ | PROT_EXEC) || mprotect((void *)start, end - start, PROT_READ | PROT_EXEC))
        give_up("cannot take over the CUDA runtime");
}

/* A library can be closed again before the loader is consistent, if one that it needs is missing. */
unsigned la_objclose(uintptr_t *cookie) {
    for (struct object *object = fresh; object; object = object->next)
        if (object->map == (struct link_map *)*cookie) object->count = 0;
    return 0;
}

void la_activity(uintptr_t *cookie, unsigned flag) {
    while (flag == LA_ACT_CONSISTENT && fresh) {
        struct object *object = fresh;
        if (object->count) take_over(object);
        fresh = object->next;
        free(object->patches), free(object);
    }
}
