#include "compiler/precision_options.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "compiler/calibration.hpp"

namespace wootz::compiler {
namespace {

bool is_within(const std::string& module, const std::string& pattern) {
  const auto matches = [&](const std::string& glob) { return fnmatch(glob.c_str(), module.c_str(), 0) == 0; };
  return module == pattern || matches(pattern) || matches(pattern + ".*");
}

// Those that compute something, and their parents.
std::set<std::string> modules_of(const ir::Module& module) {
  std::set<std::string> names;
  for (const ir::Graph& entry : module.entries) {
    for (const ir::SourceOp& source : entry.provenance->sources()) {
      for (size_t end = source.module.size(); end != 0 && end != std::string::npos;
           end = source.module.rfind('.', end - 1)) {
        names.insert(source.module.substr(0, end));
      }
    }
  }
  return names;
}

// A name often lacks its start, as when the model has been wrapped in another module.
std::string near_names(const std::string& pattern, const std::set<std::string>& modules) {
  constexpr size_t most = 3;
  std::vector<std::string_view> rest(modules.begin(), modules.end());
  std::string text;
  for (size_t i = 0; i < most && !rest.empty(); ++i) {
    const auto longer = std::ranges::find_if(
        rest, [&](std::string_view name) { return is_within(std::string(name), "*." + pattern); });
    const std::string_view name = longer == rest.end() ? nearest(pattern, rest) : *longer;
    text += fmt::format("{}'{}'", i > 0 ? ", " : "", escaped(name));
    std::erase(rest, name);
  }
  return text;
}

bool matches_any(const std::string& pattern, const std::set<std::string>& modules) {
  return std::ranges::any_of(modules, [&](const std::string& name) { return is_within(name, pattern); });
}

bool comes_from(const std::vector<std::string>& patterns, const ir::Graph& graph, ir::NodeId id) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return std::ranges::any_of(graph.provenance->sources_of({graph[id].origin}), [&](ir::SourceId source) {
      return is_within(graph.provenance->sources()[source].module, pattern);
    });
  });
}

}  // namespace

bool matches_a_module(const std::string& pattern, const ir::Module& module) {
  return matches_any(pattern, modules_of(module));
}

void check_keep_wide(const std::vector<std::string>& patterns, const std::set<std::string>& modules) {
  for (const std::string& pattern : patterns) {
    if (matches_any(pattern, modules)) continue;
    require(!modules.empty(), "keep_wide has '{}', but the model has no named modules", escaped(pattern));
    fail("keep_wide has '{}', which matches no module that the model runs; the nearest are {}",
         escaped(pattern), near_names(pattern, modules));
  }
}

precision::Request precision_request(const Options& options, const ir::Module& module) {
  if (!options.keep_wide.empty()) check_keep_wide(options.keep_wide, modules_of(module));
  precision::Request request{options.precision, std::bind_front(comes_from, std::cref(options.keep_wide)),
                             options.narrows};
  if (!options.calibration.empty()) {
    // A GPU's passes ask for the same again.
    request.calibrate = [&options, known = std::map<std::vector<ir::NodeId>, precision::Calibration>()](
                            const ir::Graph& entry, const std::vector<ir::NodeId>& values) mutable {
      if (!known.contains(values)) known[values] = calibrate(entry, values, options);
      return known.at(values);
    };
  }
  request.report = [&options](const ir::Graph& graph, ir::NodeId layer, Precision chosen,
                              bool has_fixed_scales, const std::string& reason) {
    if (options.take_choice) options.take_choice(graph, layer, {chosen, has_fixed_scales, reason});
    if (reason.empty()) return;
    graph.provenance->remark(graph[layer].origin, fmt::format("it is not in {}, since {}",
                                                              precision_name(options.precision), reason));
  };
  return request;
}

}  // namespace wootz::compiler
