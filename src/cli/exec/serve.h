/* Serving one filtered call with the copy engine. */
#pragma once

#include "base/scope.h"

struct caller;

/* Answers the call if its source is a mounted archive, and otherwise lets it through. */
void serve_call(struct caller *caller);
