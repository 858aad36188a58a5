// Usage: bare_fuse COMMAND...
// Runs a command with its working folder behind a FUSE server that passes everything through, lets the
// kernel cache all it can, and decides and records nothing. No FUSE sandbox can be much faster.
// It needs a mount namespace of its own.
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST = 1 << 20, SLOTS = 1 << 21, FOR_EVER = 86400 };

// A node's id is its inode number.
static struct node { uint64_t id, parent, generation; char *name; } nodes[SLOTS];
static int device, top;
static char in[LARGEST + 4096], out[LARGEST];

static struct node *node(uint64_t id) {
    uint64_t slot = id % SLOTS;
    while (nodes[slot].id && nodes[slot].id != id) slot = (slot + 1) % SLOTS;
    nodes[slot].id = id;
    return &nodes[slot];
}

static char *append_path(char *end, uint64_t id) {
    if (id == FUSE_ROOT_ID) return stpcpy(end, ".");
    return stpcpy(stpcpy(append_path(end, node(id)->parent), "/"), node(id)->name);
}

// The path of a node, or of a name in it. The last two results stay valid.
static char *path(uint64_t id, const char *name) {
    static char paths[2][8192];
    static int turn;
    char *start = paths[turn ^= 1], *end = append_path(start, id);
    if (name) stpcpy(stpcpy(end, "/"), name);
    return start;
}

static int describe(int folder, const char *name, struct fuse_attr *to) {
    struct stat it;
    if (fstatat(folder, name, &it, AT_SYMLINK_NOFOLLOW)) return -1;
    *to = (struct fuse_attr){it.st_ino, it.st_size, it.st_blocks, it.st_atime, it.st_mtime, it.st_ctime,
        it.st_atim.tv_nsec, it.st_mtim.tv_nsec, it.st_ctim.tv_nsec, it.st_mode, it.st_nlink, it.st_uid, it.st_gid};
    return 0;
}

static long entry(struct fuse_entry_out *to, uint64_t parent, const char *name, int is_new) {
    *to = (struct fuse_entry_out){.entry_valid = FOR_EVER, .attr_valid = FOR_EVER};
    if (describe(top, path(parent, name), &to->attr)) return -1;
    struct node *it = node(to->nodeid = to->attr.ino);
    free(it->name);
    it->name = strdup(name), it->parent = parent, to->generation = it->generation += is_new;
    return sizeof *to;
}

static long list(uint64_t id, struct fuse_read_in *asked) {
    DIR *folder = fdopendir(openat(top, path(id, NULL), O_DIRECTORY));
    if (!folder) return -1;
    seekdir(folder, asked->offset);
    long size = 0;
    for (struct dirent *it; (it = readdir(folder));) {
        struct fuse_direntplus *to = (void *)(out + size);
        *to = (struct fuse_direntplus){.dirent = {it->d_ino, it->d_off, strlen(it->d_name), it->d_type}};
        if (size + FUSE_DIRENTPLUS_SIZE(to) > asked->size) break;
        if (strcmp(it->d_name, ".") && strcmp(it->d_name, "..")) entry(&to->entry_out, id, it->d_name, 0);
        memcpy(to->dirent.name, it->d_name, to->dirent.namelen);
        size += FUSE_DIRENTPLUS_SIZE(to);
    }
    closedir(folder);
    return size;
}

static long change(const char *name, struct fuse_setattr_in *new) {
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}, {new->mtime, new->mtimensec}};
    if (new->valid & FATTR_MODE && fchmodat(top, name, new->mode, 0)) return -1;
    if (new->valid & FATTR_SIZE && (new->valid & FATTR_FH ? ftruncate(new->fh, new->size) : truncate(name, new->size))) return -1;
    return new->valid & FATTR_MTIME ? utimensat(top, name, times, AT_SYMLINK_NOFOLLOW) : 0;
}

static long opened(long before, int file) {
    *(struct fuse_open_out *)(out + before) = (struct fuse_open_out){file, FOPEN_KEEP_CACHE | FOPEN_NOFLUSH};
    return file < 0 || before < 0 ? -1 : before + (long)sizeof(struct fuse_open_out);
}

// Leaves the answer in `out` and gives its length, or else -1 and errno.
static long answer(uint32_t operation, uint64_t id, char *body) {
#define AS(kind) ((struct fuse_##kind##_in *)body)
#define AFTER(kind) (body + sizeof(struct fuse_##kind##_in))
    struct fuse_entry_out *found = (void *)out;
    switch (operation) {
    case FUSE_INIT:
        *(struct fuse_init_out *)out = (struct fuse_init_out){7, 35, AS(init)->max_readahead,
            FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES | FUSE_DO_READDIRPLUS | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES
                | FUSE_CACHE_SYMLINKS | FUSE_HANDLE_KILLPRIV_V2,
            .max_background = 64, .max_write = LARGEST, .max_pages = LARGEST / 4096};
        return sizeof(struct fuse_init_out);
    case FUSE_LOOKUP: return entry(found, id, body, 0), sizeof *found;
    case FUSE_SETATTR: if (change(path(id, NULL), AS(setattr))) return -1; // fall through
    case FUSE_GETATTR:
        *(struct fuse_attr_out *)out = (struct fuse_attr_out){FOR_EVER};
        return describe(top, path(id, NULL), &((struct fuse_attr_out *)out)->attr) ?: (long)sizeof(struct fuse_attr_out);
    case FUSE_READLINK: return readlinkat(top, path(id, NULL), out, LARGEST);
    case FUSE_SYMLINK: return symlinkat(body + strlen(body) + 1, top, path(id, body)) ?: entry(found, id, body, 1);
    case FUSE_MKDIR: return mkdirat(top, path(id, AFTER(mkdir)), AS(mkdir)->mode) ?: entry(found, id, AFTER(mkdir), 1);
    case FUSE_LINK: return linkat(top, path(AS(link)->oldnodeid, NULL), top, path(id, AFTER(link)), 0) ?: entry(found, id, AFTER(link), 0);
    case FUSE_UNLINK: return unlinkat(top, path(id, body), 0);
    case FUSE_RMDIR: return unlinkat(top, path(id, body), AT_REMOVEDIR);
    case FUSE_RENAME: {
        char *old = AFTER(rename), *new = old + strlen(old) + 1;
        return renameat(top, path(id, old), top, path(AS(rename)->newdir, new)) ?: (entry(found, AS(rename)->newdir, new, 0), 0);
    }
    case FUSE_CREATE: {
        int file = openat(top, path(id, AFTER(create)), AS(create)->flags, AS(create)->mode);
        return file < 0 ? -1 : opened(entry(found, id, AFTER(create), 1), file);
    }
    case FUSE_OPEN: return opened(0, openat(top, path(id, NULL), AS(open)->flags));
    case FUSE_READ: return pread(AS(read)->fh, out, AS(read)->size, AS(read)->offset);
    case FUSE_WRITE: {
        long written = pwrite(AS(write)->fh, AFTER(write), AS(write)->size, AS(write)->offset);
        *(struct fuse_write_out *)out = (struct fuse_write_out){written};
        return written < 0 ? -1 : (long)sizeof(struct fuse_write_out);
    }
    case FUSE_FSYNC: return fsync(AS(fsync)->fh);
    case FUSE_RELEASE: return close(AS(release)->fh);
    case FUSE_READDIRPLUS: return list(id, AS(read));
    default: return errno = ENOSYS, -1;
    }
}

static void *serve(void *unused) {
    struct fuse_in_header *request = (void *)in;
    while (read(device, in, sizeof in) > 0 || errno == ENOENT) {
        if (request->opcode == FUSE_FORGET || request->opcode == FUSE_BATCH_FORGET) continue;
        long size = answer(request->opcode, request->nodeid, in + sizeof *request);
        struct iovec parts[2] = {{NULL, sizeof(struct fuse_out_header)}, {out, size < 0 ? 0 : size}};
        parts[0].iov_base = &(struct fuse_out_header){parts[0].iov_len + parts[1].iov_len, size < 0 ? -errno : 0, request->unique};
        writev(device, parts, 2);
    }
    return unused;
}

int main(int count, char **words) {
    char options[99], *here = getcwd(NULL, 0);
    top = open(".", O_PATH | O_CLOEXEC), device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    sprintf(options, "fd=%d,rootmode=40000,user_id=%d,group_id=%d", device, getuid(), getgid());
    if (count < 2 || mount("bare", here, "fuse", MS_NOSUID | MS_NODEV, options)) return perror("bare_fuse"), 1;
    pid_t command = fork();
    if (!command) return close(device), chdir(here), execvp(words[1], words + 1), 127;
    pthread_create(&(pthread_t){0}, NULL, serve, NULL);
    int status;
    waitpid(command, &status, 0);
    return status != 0;
}
