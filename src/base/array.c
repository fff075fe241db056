#include "base/array.h"

int array_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	size_t grown = MAX(wanted, *capacity + *capacity / 2 + 8);
	void *block;

	memcpy(&block, items, sizeof(block));
	block = reallocarray(block, grown, item_size);
	if (!block)
		return -ENOMEM;
	memcpy(items, &block, sizeof(block));
	*capacity = grown;
	return 0;
}

int bytes_append(byte_array *array, const void *bytes, size_t size)
{
	if (size == 0)
		return 0;
	if (array_reserve(array, size) < 0)
		return -ENOMEM;
	memcpy(array->items + array->count, bytes, size);
	array->count += size;
	return 0;
}
