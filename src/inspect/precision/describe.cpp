#include "inspect/precision/describe.hpp"

#include <algorithm>

#include "base/format.hpp"
#include "compiler/dump_folder.hpp"
#include "inspect/json.hpp"
#include "inspect/precision/layers.hpp"

namespace wootz::inspect {
namespace {

using compiler::precision_name;
using Layers = std::vector<LayerPrecision>;

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string layer_name(const LayerPrecision& layer) {
  const std::string operation = (layer.id ? fmt::format("#{} ", *layer.id) : "") + layer.name;
  return escaped(layer.module.empty() ? operation : fmt::format("{} ({})", layer.module, operation));
}

std::string summary_line(const PrecisionReport& report) {
  const auto narrowed = std::ranges::count(report.layers, report.precision, &LayerPrecision::precision);
  const auto fixed = std::ranges::count_if(report.layers, &LayerPrecision::fixed_scale);
  return fmt::format("{} in {} of {}{}.\n", precision_name(report.precision), narrowed,
                     counted(report.layers.size(), "layer"),
                     fixed == 0 ? "" : fmt::format(", {} with fixed scales", fixed));
}

// Those with the same type and reason go together.
std::string wider_layers(const PrecisionReport& report) {
  constexpr size_t most_names = 3;
  std::map<std::pair<Precision, std::string>, std::vector<std::string>> groups;
  for (const LayerPrecision& layer : report.layers) {
    if (layer.precision != report.precision)
      groups[{layer.precision, layer.reason}].push_back(layer_name(layer));
  }
  std::string text;
  for (const auto& [choice, names] : groups) {
    const auto& [precision, reason] = choice;
    text += fmt::format("  {:<10}", precision == Precision::none ? "wide" : precision_name(precision));
    for (size_t i = 0; i < std::min(names.size(), most_names); ++i) text += (i > 0 ? ", " : "") + names[i];
    if (names.size() > most_names) text += fmt::format(" and {} more", names.size() - most_names);
    text += reason.empty() ? "\n" : fmt::format("\n  {:<10}since {}\n", "", escaped(reason));
  }
  return text;
}

std::string output_table(const PrecisionReport& report) {
  if (report.outputs.empty()) return "";
  const bool names_entries = report.outputs.front().entry != report.outputs.back().entry;
  std::string text = fmt::format("Against float32, in {}{}:\n  {:<10}{:<10}output\n",
                                 report.samples > 1 ? "the worst of " : "", counted(report.samples, "sample"),
                                 "error", "cosine");
  for (const OutputError& output : report.outputs) {
    text += fmt::format("  {:<10.2g}{:<10}{}{}\n", output.error,
                        output.cosine ? fmt::format("{:.6f}", *output.cosine) : "-", escaped(output.name),
                        names_entries ? " of " + escaped(output.entry) : "");
  }
  return text;
}

std::string ranking_table(const Layers& ranked) {
  constexpr size_t most_rows = 10;
  if (ranked.empty() || !ranked.front().error) return "";
  std::string text = fmt::format("The layers that add most error:\n  {:<10}{:<13}layer\n", "error", "type");
  for (const LayerPrecision& layer : std::span(ranked).first(std::min(ranked.size(), most_rows))) {
    if (!layer.error) break;
    text +=
        fmt::format("  {:<10.2g}{:<13}{}\n", *layer.error,
                    fmt::format("{}{}", precision_name(layer.precision), layer.fixed_scale ? ", fixed" : ""),
                    layer_name(layer));
  }
  std::string options;
  for (const std::string& module : worth_keeping_wide(ranked))
    options += " --keep-wide " + escaped(compiler::shell_word(module));
  return text + (options.empty() ? "No module stands out as one for --keep-wide.\n"
                                 : fmt::format("For less error, try{}\n", options));
}

Json number_or_null(const std::optional<double>& value) { return value ? json_number(*value) : Json(); }

}  // namespace

std::string describe(const PrecisionReport& report) {
  return summary_line(report) + wider_layers(report) + output_table(report) + ranking_table(report.layers);
}

std::string describe_as_json(const PrecisionReport& report) {
  Json layers = Json::array();
  for (const LayerPrecision& layer : report.layers) {
    layers.push_back(
        {{"entry", layer.entry},
         {"id", layer.id ? Json(*layer.id) : Json()},
         {"name", layer.name},
         {"module", layer.module},
         {"precision", layer.precision == Precision::none ? Json() : Json(precision_name(layer.precision))},
         {"fixed_scale", layer.fixed_scale},
         {"reason", layer.reason},
         {"error", number_or_null(layer.error)}});
  }
  Json outputs = Json::array();
  for (const OutputError& output : report.outputs) {
    outputs.push_back({{"entry", output.entry},
                       {"name", output.name},
                       {"error", json_number(output.error)},
                       {"cosine", number_or_null(output.cosine)}});
  }
  return text_of({{"precision", precision_name(report.precision)},
                  {"layers", std::move(layers)},
                  {"samples", report.samples},
                  {"outputs", std::move(outputs)},
                  {"keep_wide", worth_keeping_wide(report.layers)}});
}

}  // namespace wootz::inspect
