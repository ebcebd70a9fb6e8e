#pragma once

#include "compiler/compile.hpp"
#include "inspect/profile/profile.hpp"
#include "inspect/report/stages.hpp"

namespace wootz::inspect {

// The compile of one entry point, watched so that it can be shown as a web page.
class Report {
 public:
  // Takes over options.observe.
  Report(ir::Module module, size_t entry, compiler::Options options);

  // It has that entry point alone.
  const runtime::Program& program() const { return compiled_.program; }
  // The paths of the files on this machine that the page holds whole.
  std::vector<std::string> copied_files() const;
  // One file that needs no other. The profile is of program().
  std::string html(std::string_view title, const Profile& profile);

 private:
  Stages stages_;
  compiler::Compiled compiled_;
};

}  // namespace wootz::inspect
