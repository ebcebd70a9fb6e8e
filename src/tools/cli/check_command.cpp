#include "api/session/checker.hpp"
#include "inspect/check/reproducer.hpp"
#include "tools/cli/arguments.hpp"
#include "tools/cli/commands.hpp"

namespace wootz::cli {

std::string check(const Arguments& arguments) {
  const ProgressLine progress;
  api::DeviceChoice device = arguments.loading.device;
  const inspect::Checker checker = api::open_checker(
      {{.name = api::default_entry_name,
        .file = open_or_fetch(arguments.model),
        .onnx = onnx_options(arguments, MissingInputs::made_up)}},
      compiler_options(arguments, progress), arguments.tolerance, device, calibration_reader(arguments));
  report_placement(device.adopt(checker.model()), progress);
  const size_t index = chosen_entry(checker.program(), arguments);
  const runtime::Entry& entry = checker.program().entries[index];
  const std::vector<std::optional<inspect::Extents>> shapes = parse_shapes(entry, arguments.shapes);
  const inspect::EntryCall call{
      index, inspect::complete_inputs(checker.model(), index,
                                      read_inputs(entry, split_names(arguments.inputs)), shapes)};

  const inspect::Verdict verdict = check_with_reproducer(checker, call, nullptr, arguments.output);
  const ir::Provenance& provenance = *checker.module().entries[index].provenance;
  std::string text =
      arguments.json ? describe_as_json(provenance, verdict) : describe(provenance, verdict, arguments.stack);
  if (verdict.finding) throw FailedCheck(text);
  return text;
}

}  // namespace wootz::cli
