#include <algorithm>

#include "base/error.hpp"
#include "inspect/check/check.hpp"
#include "inspect/json.hpp"
#include "inspect/names.hpp"
#include "inspect/precision/describe.hpp"

namespace wootz::inspect {

using namespace ir;
using Kind = Finding::Kind;

namespace {

std::string place_of(const Frame& frame) { return fmt::format("{}:{}", frame.file, frame.line); }

// The line at the operation's location.
std::string code_of(const Provenance& provenance, const SourceOp& source) {
  const Stack& stack = provenance.stack(source);
  const auto frame = std::ranges::find(stack, provenance.location(source), place_of);
  return frame == stack.end() ? "" : frame->code;
}

std::string name_of(const Provenance& provenance, SourceId id) {
  return fmt::format("#{} {}", id, escaped(provenance.sources()[id].name));
}

std::string headline(const Provenance& provenance, const Finding& finding) {
  const std::optional<SourceId> id = finding.divergence.source;
  const std::string operation =
      id ? fmt::format("{} ({})", name_of(provenance, *id), escaped(provenance.sources()[*id].target))
      : finding.divergence.node == no_node ? "The model"
                                           : fmt::format("The node %{}", finding.divergence.node);
  switch (finding.kind) {
    case Kind::import: return operation + " differs from PyTorch as it is imported, before any pass";
    case Kind::pass: return fmt::format("{} is wrong after the pass {}", operation, finding.pass);
    case Kind::kernel: return operation + " is right after every pass, but wrong in the generated code";
    case Kind::non_finite:
      return fmt::format("{} {}{}", operation, finding.divergence.what,
                         finding.is_narrowed ? ", once the model is narrowed" : "");
  }
  unreachable();
}

std::string row(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("  {:<8}{}\n", label, text);
}

std::string source_rows(const Provenance& provenance, const SourceOp& source, bool with_stack) {
  std::string text = row("module", escaped(source.module)) +
                     row("line", escaped(provenance.location(source))) +
                     row("", escaped(code_of(provenance, source)));
  if (!with_stack) return text;
  const Stack& stack = provenance.stack(source);
  for (const Frame& frame : stack) {
    text += row(&frame == stack.data() ? "stack" : "",
                escaped(fmt::format("{} in {}", place_of(frame), frame.function)));
    if (!frame.code.empty()) text += row("", "  " + escaped(frame.code));
  }
  return text;
}

std::string difference_rows(const Finding& finding) {
  const Divergence& divergence = finding.divergence;
  if (!divergence.difference) return row("error", divergence.what);
  const Difference& difference = *divergence.difference;
  const std::string_view subject = finding.kind == Kind::import ? "PyTorch"
                                   : finding.kind == Kind::pass ? "the pass's IR"
                                                                : "the code";
  return row("error", fmt::format("{:.3g} in {}, where the tolerance is {:g}", difference.error,
                                  divergence.what, divergence.tolerance)) +
         row("worst",
             fmt::format("at {}, {} has {:.7g} and the {} graph {:.7g}",
                         Shape(difference.worst.begin(), difference.worst.end()), subject, difference.actual,
                         finding.is_narrowed ? "narrowed" : "imported", difference.expected));
}

// The nearest few.
std::string unseen_row(const Provenance& provenance, const std::vector<SourceId>& unseen) {
  constexpr size_t most = 4;
  if (unseen.empty()) return "";
  std::string names = unseen.size() > most ? "..." : "";
  for (size_t i = unseen.size() - std::min(most, unseen.size()); i < unseen.size(); ++i) {
    names += (names.empty() ? "" : ", ") + name_of(provenance, unseen[i]);
  }
  return row("after", names + ", whose results are not there to compare");
}

std::string finding_rows(const Provenance& provenance, const Finding& finding, bool with_stack) {
  const std::optional<SourceId> id = finding.divergence.source;
  std::string text = id ? source_rows(provenance, provenance.sources()[*id], with_stack) : "";
  if (finding.kind == Kind::non_finite) return text;
  return text + difference_rows(finding) + unseen_row(provenance, finding.divergence.unseen) +
         row("kernel", finding.kernel + (finding.device == Device::cuda ? ", on the GPU" : ""));
}

std::string agreement(const Verdict& verdict) {
  std::string text = "No finding.\n";
  if (verdict.compared_with_recording) {
    text += row("import", fmt::format("{} of {} values agree with PyTorch", *verdict.compared_with_recording,
                                      verdict.values));
  }
  return text +
         row("code", fmt::format("the values that it stores, {} of {}, agree with the interpreter{}",
                                 verdict.compared, verdict.values,
                                 verdict.precision ? " at the same precision" : "")) +
         row("outputs", fmt::format("are within {:.2g} of {}, from end to end", verdict.output_error,
                                    verdict.compared_with_recording ? "PyTorch's"
                                    : verdict.precision             ? "float32's"
                                                                    : "the interpreter's"));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json finding_json(const Provenance& provenance, const std::optional<Finding>& finding) {
  if (!finding) return {};
  constexpr const char* kinds[] = {"import", "pass", "kernel", "non-finite"};
  const std::optional<SourceId> id = finding->divergence.source;
  const SourceOp source = id ? provenance.sources()[*id] : SourceOp();
  Json stack = Json::array();
  for (const Frame& frame : provenance.stack(source)) {
    stack.push_back(
        {{"file", frame.file}, {"line", frame.line}, {"function", frame.function}, {"code", frame.code}});
  }
  const std::optional<Difference>& difference = finding->divergence.difference;
  return {{"kind", kinds[static_cast<int>(finding->kind)]},
          {"message", headline(provenance, *finding)},
          {"id", id ? Json(*id) : Json()},
          {"name", source.name},
          {"target", source.target},
          {"module", source.module},
          {"location", provenance.location(source)},
          {"code", code_of(provenance, source)},
          {"stack", stack},
          {"pass", text_or_null(finding->pass)},
          {"kernel", text_or_null(finding->kernel)},
          {"device", finding->kernel.empty() ? Json() : Json(device_text(finding->device))},
          {"error", difference ? json_number(difference->error) : Json()},
          {"index", difference ? Json(difference->worst) : Json()}};
}

}  // namespace

std::string describe(const Provenance& provenance, const Verdict& verdict, bool with_stack) {
  if (verdict.finding) {
    return headline(provenance, *verdict.finding) + ".\n" +
           finding_rows(provenance, *verdict.finding, with_stack) + row("rerun", escaped(verdict.rerun));
  }
  std::string text = agreement(verdict) + (verdict.precision ? describe(*verdict.precision) : "");
  if (!verdict.harmless) return text;
  return text +
         fmt::format("Note: {}, but it reaches no result.\n", headline(provenance, *verdict.harmless)) +
         finding_rows(provenance, *verdict.harmless, with_stack);
}

std::string describe_as_json(const Provenance& provenance, const Verdict& verdict) {
  const Json json = {
      {"finding", finding_json(provenance, verdict.finding)},
      {"note", finding_json(provenance, verdict.harmless)},
      {"values", verdict.values},
      {"compared", verdict.compared},
      {"output_error", verdict.finding ? Json() : json_number(verdict.output_error)},
      {"precision", verdict.precision ? Json::parse(describe_as_json(*verdict.precision)) : Json()},
      {"rerun", text_or_null(verdict.rerun)}};
  return text_of(json);
}

}  // namespace wootz::inspect
