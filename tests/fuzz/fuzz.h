#pragma once

#include "base/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
