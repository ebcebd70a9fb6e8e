#include "compiler/ir/text/parser.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/limits.hpp"
#include "base/nearest.hpp"
#include "compiler/ir/text/graph_reader.hpp"
#include "compiler/ir/text/migration.hpp"
#include "compiler/ir/text/version.hpp"
#include "compiler/ir/verifier.hpp"

namespace wootz::ir {
namespace {

using namespace std::string_view_literals;
using text::Place;
using text::Scanner;

// As Windows saves "Unicode" text.
bool is_utf16(std::string_view contents) { return contents.starts_with("\xff\xfew\0o\0o\0t\0z\0"sv); }

// For each body so far: the most loops that it makes lie within each other, its own included.
using Depths = std::unordered_map<const Graph*, int>;

int record_depth(const Graph& body, Depths& depths) {
  int inner = 0;
  for (const NodeId id : body.forwards()) {
    if (const auto* loop = body[id].as<Loop>()) inner = std::max(inner, depths.at(loop->body.get()));
  }
  return depths[&body] = inner + 1;
}

int64_t read_version(Scanner& in) {
  if (!in.take(text::magic)) in.fail_expecting(fmt::format("'{} {}' first", text::magic, text::version));
  const Place place = in.here();
  const int64_t version = in.integer(1);
  if (version > text::version) {
    in.fail_at(place, fmt::format("this text has version {}, but this release reads up to version {}; "
                                  "upgrade Wootz",
                                  version, text::version));
  }
  in.end_line();
  return version;
}

}  // namespace

bool is_ir_text(std::string_view text) {
  const Scanner in(text, "");
  return in.at(text::magic) || in.at("stage") || in.at("graph") || is_utf16(text);
}

Module parse(std::string_view text, const std::string& file_name, WeightStore& weights,
             const std::vector<std::string_view>& stages) {
  require(!is_utf16(text), "{}:1:1: the text is in UTF-16; save it as UTF-8", escaped(file_name));
  Scanner in(text, file_name);
  const int64_t version = read_version(in);
  Module module;
  if (in.take("stage")) {
    const Place place = in.here();
    module.stage = in.quoted("the name of a pass");
    if (!stages.empty() && std::ranges::count(stages, module.stage) == 0) {
      in.fail_at(place,
                 fmt::format("there is no such pass; did you mean '{}'?", nearest(module.stage, stages)));
    }
    in.end_line();
  }

  text::ModuleContext context{text::SourceReader(in), text::DataPool(weights), {}};
  std::set<std::string> names;
  std::vector<std::shared_ptr<Graph>> bodies;
  Depths depths;
  for (; !in.at_end(); in.end_line()) {
    if (in.at("stage")) in.fail_at(in.here(), "the stage is given once, straight after the version");
    const size_t kind = in.choice("'graph', 'body' or 'sources'", {"graph", "body", "sources"});
    if (kind == 2) {
      context.sources.table();
      continue;
    }
    const Place place = in.here();
    if (kind == 1) {
      const int64_t number = in.integer(0);
      if (context.data.bodies.contains(number)) in.fail_at(place, "there is already a body of this number");
      context.data.bodies[number] = bodies.emplace_back(std::make_shared<Graph>(read_graph(in, context)));
      // Not left to the verifier, since even destroying a long chain of bodies would overflow the stack.
      if (record_depth(*bodies.back(), depths) > limits::loop_nesting)
        in.fail_at(place, fmt::format("loops and branches lie more than {} deep", limits::loop_nesting));
      continue;
    }
    std::string name = in.quoted("the graph's name");
    if (!names.insert(name).second) in.fail_at(place, "there is already a graph of this name");
    module.entries.emplace_back(read_graph(in, context)).name = std::move(name);
  }
  if (module.entries.empty()) in.fail_expecting("a graph");
  std::vector<Graph*> graphs;
  for (Graph& entry : module.entries) graphs.push_back(&entry);
  for (const std::shared_ptr<Graph>& body : bodies) graphs.push_back(body.get());
  if (version == 1) context.sources.mark_layers_by_module();
  context.sources.resolve(graphs);
  if (version == 1) std::ranges::for_each(graphs, [](Graph* graph) { text::migrate_assertions(*graph); });
  verify(module);
  return module;
}

}  // namespace wootz::ir
