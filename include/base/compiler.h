/* compiler: the few language extensions that the project relies on. */
#pragma once

#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_UP(value, unit) (((value) + (unit) - 1) / (unit) * (unit))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PRINTF_LIKE(format_index) [[gnu::format(printf, format_index, (format_index) + 1)]]

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* "None", wherever things are numbered with 32 bits. */
constexpr uint32_t NO_INDEX = UINT32_MAX;

constexpr uint64_t NS_PER_SECOND = 1'000'000'000;

/* Calls `function` with the variable's address when it goes out of scope. */
#define CLEANUP(function) [[gnu::cleanup(function), maybe_unused]]

/* Defines thing_freep(), for CLEANUP, from a thing_free() that accepts null. */
#define DEFINE_FREEP(thing) \
	static inline void thing##_freep(struct thing **pointer) \
	{ \
		thing##_free(*pointer); \
	} \
	struct thing

/* Moves ownership out of a pointer variable, leaving it null. */
#define TAKE(pointer) \
	({ \
		auto taken_ = (pointer); \
		(pointer) = nullptr; \
		taken_; \
	})

/* Asks for memory ahead of its use. Without the empty assembly, gcc drops calls to functions that do only this. */
static inline void prefetch(const void *address)
{
	__builtin_prefetch(address);
	__asm__ volatile("");
}
