/* Growable arrays of any type. A zeroed array is empty; free(items) releases it. */
#pragma once

#include "base/scope.h"

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Makes room for `more` items: 0 or -ENOMEM. May move the items. */
#define array_reserve(array, more)                                                                 \
	((array)->items && (array)->capacity - (array)->count >= (more)                            \
		 ? 0                                                                               \
		 : array_grow(&(array)->items, &(array)->capacity, (array)->count + (more),        \
			      sizeof(__typeof__(*(array)->items))))

/* Appends one item: 0 or -ENOMEM. */
#define array_push(array, ...)                                                                     \
	(array_reserve(array, 1) < 0 ? -ENOMEM                                                     \
				     : ((array)->items[(array)->count++] = (__VA_ARGS__), 0))

#define array_last(array) (&(array)->items[(array)->count - 1])

#define array_each(item, array)                                                                    \
	for (__typeof__(&*(array)->items) item = (array)->items;                                   \
	     item && item < (array)->items + (array)->count; item++)

#define array_sort(array, compare)                                                                 \
	((array)->count > 1 ? qsort((array)->items, (array)->count,                                \
				    sizeof(__typeof__(*(array)->items)), compare)                  \
			    : (void)0)

/* For AUTO(array). */
static inline void array_cleanup(void *array)
{
	memory_cleanup(array);
}

int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

typedef ARRAY(char) byte_array;
typedef ARRAY(const char *) string_array;

int bytes_append(byte_array *array, const void *bytes, size_t size);
