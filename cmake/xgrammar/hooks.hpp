#pragma once

// Comes before XGrammar's own sources.

#include "language/grammar/steps.hpp"
#include "support/logging.h"

// XGrammar has no way to stop a long computation. But its debug assertions stand in all of its inner loops,
// and in no destructor, so each one counts as a step instead.
#undef XGRAMMAR_DCHECK
#define XGRAMMAR_DCHECK(condition) \
  while (::wootz::language::take_step(), false) XGRAMMAR_ICHECK(condition)

// The patched copy, before a neighbour of the original can include that.
#include "earley_parser.h"
