// Takes libFuzzer's place in an ordinary build: gives each named file to the target, and prints "read" or why
// not.

#include <span>

#include "base/file.hpp"
#include "base/format.hpp"
#include "fuzz/target.hpp"

int main(int count, char** arguments) {
  using namespace wootz;
  for (const char* path : std::span(arguments, count).subspan(1))
    fmt::print("{}\n", fuzz::refusal_of(read_file(path).text()).value_or("read"));
}
