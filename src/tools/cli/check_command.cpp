#include "api/open/check.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/commands.hpp"
#include "tools/cli/devices.hpp"

namespace wootz::cli {

std::string check(const Arguments& arguments) {
  const std::vector<std::string> skipped = skipped_passes(arguments);
  const ProgressLine progress;
  std::string notice;
  const inspect::Checker checker = api::open_checker(
      {{api::default_entry_name, api::ModelFile::open(arguments.model)}}, arguments.tolerance, skipped,
      std::cref(progress), device_request(arguments.device), &notice);
  report_placement({checker.model(), notice}, progress);
  const size_t index = chosen_entry(checker.program(), arguments);
  const runtime::Entry& entry = checker.program().entries[index];
  const std::vector<std::optional<inspect::Extents>> shapes = parse_shapes(entry, arguments.shapes);
  const inspect::EntryCall call{
      index, inspect::complete_inputs(checker.model(), index,
                                      api::read_inputs(entry, split_names(arguments.inputs)), shapes)};

  const inspect::Verdict verdict = api::check(checker, call, nullptr, arguments.output);
  const ir::Provenance& provenance = *checker.module().entries[index].provenance;
  std::string text =
      arguments.json ? describe_as_json(provenance, verdict) : describe(provenance, verdict, arguments.stack);
  if (verdict.finding) throw FailedCheck(text);
  return text;
}

}  // namespace wootz::cli
