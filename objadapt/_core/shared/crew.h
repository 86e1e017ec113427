/* Steps of a few microseconds, shared with threads that stand by.
 *
 * Task i of a step is offered to helper i, so that its data stays in that thread's cache. The caller
 * does task 0, and then whatever is still on offer: it never waits for a helper that is late or
 * absent. A helper with nothing to do soon goes back to sleep in Python.
 */
#ifndef OBJADAPT_CREW_H
#define OBJADAPT_CREW_H

#include <Python.h>

#if defined(_MSC_VER)
#include <intrin.h>
#define OA_READ(at) _InterlockedOr(at, 0)
#define OA_WRITE(at, value) _InterlockedExchange(at, value)
#define OA_CHANGE(at, from, to) (_InterlockedCompareExchange(at, to, from) == (from))
#else
#define OA_READ(at) __atomic_load_n(at, __ATOMIC_ACQUIRE)
#define OA_WRITE(at, value) __atomic_store_n(at, value, __ATOMIC_RELEASE)
#define OA_CHANGE(at, from, to) __sync_bool_compare_and_swap(at, from, to)
#endif

#if defined(_WIN32)
__declspec(dllimport) int __stdcall SwitchToThread(void);
#define OA_YIELD() SwitchToThread()
#else
#include <sched.h>
#define OA_YIELD() sched_yield()
#endif

#if defined(_M_X64)
#define OA_PAUSE() _mm_pause()
#elif defined(__x86_64__)
#define OA_PAUSE() __builtin_ia32_pause()
#else
#define OA_PAUSE() ((void)0)
#endif

#define OA_MOST_THREADS 64
#define OA_SPINS 128      /* between two offers of the core to other threads */
#define OA_IDLE_YIELDS 300 /* about a millisecond */

/* `caller` is set on the thread that started the step, which alone may take the GIL. */
typedef void (*oa_task)(void *context, Py_ssize_t task, int caller);
enum { OA_DONE, OA_OFFERED, OA_TAKEN };
typedef struct {
    volatile long state, dismissals;
    oa_task function;
    void *context;
    char own_cache_line[128];
} oa_desk;
typedef struct { oa_desk desks[OA_MOST_THREADS]; } oa_crew;

static inline int oa_take(oa_desk *desk, Py_ssize_t task, int caller) {
    if (OA_READ(&desk->state) != OA_OFFERED || !OA_CHANGE(&desk->state, OA_OFFERED, OA_TAKEN))
        return 0;
    desk->function(desk->context, task, caller);
    OA_WRITE(&desk->state, OA_DONE);
    return 1;
}

static inline void oa_wait(long spins) {
    OA_PAUSE();
    if (spins % OA_SPINS == 0) OA_YIELD();
}

/* Call `function` for each task, and return when all are done. `crew` may be NULL. */
static inline void oa_share(oa_crew *crew, oa_task function, void *context, Py_ssize_t n_tasks) {
    if (!crew || n_tasks > OA_MOST_THREADS) {
        for (Py_ssize_t task = 0; task < n_tasks; task++) function(context, task, 1);
        return;
    }
    for (Py_ssize_t task = 1; task < n_tasks; task++) {
        crew->desks[task].function = function;
        crew->desks[task].context = context;
        OA_WRITE(&crew->desks[task].state, OA_OFFERED);
    }
    function(context, 0, 1);
    for (Py_ssize_t task = 1; task < n_tasks; task++) oa_take(crew->desks + task, task, 1);
    for (Py_ssize_t task = 1; task < n_tasks; task++)
        for (long spins = 1; OA_READ(&crew->desks[task].state); spins = spins % OA_SPINS + 1)
            oa_wait(spins);
}

/* Do task `place` of each step, until none has come for a while or the helpers are dismissed. */
static inline void oa_stand_by(oa_crew *crew, long place, long dismissals) {
    oa_desk *desk = crew->desks + place;
    for (long spins = 1; spins < OA_SPINS * OA_IDLE_YIELDS; spins++) {
        if (OA_READ(&desk->dismissals) != dismissals) return;
        if (oa_take(desk, place, 0))
            spins = 0;
        else
            oa_wait(spins);
    }
}

static inline void oa_dismiss(oa_crew *crew, long dismissals) {
    for (int place = 1; place < OA_MOST_THREADS; place++)
        OA_WRITE(&crew->desks[place].dismissals, dismissals);
}

#endif
