/* Runs a command under limits, and reports its times and its own peak memory.
 *
 *     launch REPORT SECONDS BYTES COMMAND...
 *
 * A child's peak memory starts from that of the process that forked it, so Python cannot measure a program
 * smaller than itself. This launcher is smaller than anything it runs. REPORT gets one line: the exit status
 * (minus the signal, if one ended it), wall seconds, peak resident bytes, and CPU seconds.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define MAXRSS_UNIT 1
#else
#define MAXRSS_UNIT 1024
#endif

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc < 5) {
        fputs("usage: launch REPORT SECONDS BYTES COMMAND...\n", stderr);
        return 2;
    }
    double started = now();
    pid_t child = fork();
    if (child == 0) {
        rlim_t bytes = strtoull(argv[3], NULL, 10);
        if (bytes > 0) {
            setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes});
        }
        alarm((unsigned)atoi(argv[2])); /* It survives exec, and its signal ends the command. */
        execvp(argv[4], argv + 4);
        perror(argv[4]);
        _exit(127);
    }
    int status;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0) {
        perror("launch");
        return 1;
    }
    double seconds = now() - started;
    FILE *report = fopen(argv[1], "w");
    if (report == NULL) {
        perror(argv[1]);
        return 1;
    }
    int outcome = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    double cpu = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                 1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    fprintf(report, "%d %.9f %lld %.6f\n", outcome, seconds, (long long)usage.ru_maxrss * MAXRSS_UNIT, cpu);
    return fclose(report) != 0;
}
