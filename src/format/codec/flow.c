/* Moving bytes through a decoder. */
#include "format/codec/codec.h"

void flow_advance(struct flow *flow, size_t read, size_t written)
{
	flow->in += read;
	flow->in_size -= read;
	flow->out += written;
	flow->out_size -= written;
}

bool flow_gather(struct flow *flow, char *buffer, size_t *gathered, size_t wanted)
{
	size_t count = MIN(flow->in_size, wanted - MIN(wanted, *gathered));

	memcpy(buffer + *gathered, flow->in, count);
	flow_advance(flow, count, 0);
	*gathered += count;
	return *gathered >= wanted;
}

bool flow_deliver(struct flow *flow, const char *buffer, size_t *delivered, size_t size)
{
	size_t count = MIN(flow->out_size, size - *delivered);

	memcpy(flow->out, buffer + *delivered, count);
	flow_advance(flow, 0, count);
	*delivered += count;
	return count > 0;
}
