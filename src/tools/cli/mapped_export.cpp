#include "tools/cli/mapped_export.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/error.hpp"

namespace wootz::cli {
namespace {

// The package has no name yet, so none is left.
void exit_on_lost_page(int /*signal*/) {
  constexpr std::string_view message =
      "\nwootz: error: the model's file changed while it was being read, or its disk failed; try again when "
      "nothing is writing to it\n";
  std::ignore = write(STDERR_FILENO, message.data(), message.size());
  _exit(EXIT_FAILURE);
}

}  // namespace

void map_export(api::ModelFile& file) {
  if (file.format != api::ModelFile::Format::export_archive) return;
  std::signal(SIGBUS, exit_on_lost_page);
  try {
    file.bytes = file.opened->map();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): some file systems can only be read.
  }
}

}  // namespace wootz::cli
