// With LD_PRELOAD, moves the date by the seconds in the file $CLOCK_SHIFT. Unlike libfaketime, it moves files' times in statx too.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long shift(void) {
    char text[32] = {0};
    int file = open(getenv("CLOCK_SHIFT"), O_RDONLY | O_CLOEXEC);
    if (read(file, text, sizeof text - 1) <= 0) {
        abort();
    }
    close(file);
    return atol(text);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_REALTIME ? shift() : 0;
    return result;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return copy ? (*copy = now.tv_sec) : now.tv_sec;
}

int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
    int result = syscall(SYS_statx, folder, path, flags, mask, found);
    if (result == 0) {
        found->stx_mtime.tv_sec += shift();
    }
    return result;
}
