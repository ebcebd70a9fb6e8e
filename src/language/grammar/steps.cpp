#include "language/grammar/steps.hpp"

#include "base/failure.hpp"

namespace wootz::language {

void fail_for_steps() {
  fail(Failure::Kind::bad_call,
       "the grammar, schema or regular expression takes too much work to follow; make it smaller, or less "
       "ambiguous");
}

}  // namespace wootz::language
