// What must stay the same, or in order, however many layers a model has. The times are in `make
// bench-scaling`.

#include <gmock/gmock.h>

#include <sstream>

#include "compiler/compile.hpp"
#include "compiler/ir/text/printer.hpp"
#include "frontends/pt2/import.hpp"
#include "support/zipped.hpp"

namespace wootz::test {
namespace {

using namespace ir;

// Writes the archive of a model whose tensors are all [4, 4].
class Export {
 public:
  // relu(linear(x))
  std::string layer(const std::string& x) {
    const std::string weight = fmt::format("weight{}", members_.size());
    members_["m/data/weights/" + weight] = std::string(16 * sizeof(float), '<');
    append(weights_, R"("{0}":{{"path_name":"{0}","use_pickle":false,"tensor_meta":{1}}})", weight, type);
    append(inputs_, "{}", define(weight));
    append(roles_, R"({{"parameter":{{"parameter_name":"{}"}}}})", weight);
    return call("relu.default", {{"self", call("linear.default", {{"input", x}, {"weight", weight}})}});
  }

  // Its result is named after its place in the graph: "op0".
  std::string call(std::string_view target, const std::map<std::string, std::string>& operands) {
    std::string name = fmt::format("op{}", operations_++);
    std::string inputs;
    for (const auto& [parameter, operand] : operands)
      append(inputs, R"({{"name":"{}","arg":{}}})", parameter, tensor(operand));
    append(nodes_, R"({{"target":"torch.ops.aten.{}","inputs":[{}],"outputs":[{}],"metadata":{{}}}})", target,
           inputs, define(name));
    return name;
  }

  Bytes finish(const std::string& result) && {
    constexpr std::string_view leaf = R"({\"type\":null})";
    constexpr std::string_view no_keywords =
        R"({\"type\":\"builtins.dict\",\"context\":\"[]\",\"children_spec\":[]})";
    const auto tuple = [](std::string_view items) {
      return fmt::format(R"({{\"type\":\"builtins.tuple\",\"context\":null,\"children_spec\":[{}]}})", items);
    };
    append(inputs_, "{}", define("x"));
    members_["m/data/weights/model_weights_config.json"] = fmt::format(R"({{"config":{{{}}}}})", weights_);
    members_["m/data/constants/model_constants_config.json"] = R"({"config":{}})";
    members_["m/models/model.json"] = fmt::format(
        R"({{"schema_version":{{"major":8}},"range_constraints":{{}},"graph_module":{{
          "graph":{{"inputs":[{}],"outputs":[{}],"nodes":[{}],"tensor_values":{{{}}},
                    "sym_int_values":{{}},"sym_bool_values":{{}}}},
          "signature":{{"input_specs":[{},{{"user_input":{{}}}}],"output_specs":[{{"user_output":{{}}}}]}},
          "module_call_graph":[{{"signature":{{"in_spec":"[1,{}]","out_spec":"[1,{}]"}}}}]}}}})",
        inputs_, tensor(result), nodes_, types_, roles_,
        tuple(fmt::format("{},{}", tuple(leaf), no_keywords)), leaf);
    return zipped(members_);
  }

 private:
  static constexpr std::string_view type = R"({"dtype":7,"layout":7,"sizes":[{"as_int":4},{"as_int":4}],
      "strides":[{"as_int":4},{"as_int":1}],"storage_offset":{"as_int":0}})";

  template <class... Args>
  static void append(std::string& list, fmt::format_string<const Args&...> item, const Args&... arguments) {
    list += (list.empty() ? "" : ",") + fmt::format(item, arguments...);
  }

  static std::string tensor(const std::string& name) {
    return fmt::format(R"({{"as_tensor":{{"name":"{}"}}}})", name);
  }

  std::string define(const std::string& name) {
    append(types_, R"("{}":{})", name, type);
    return tensor(name);
  }

  Members members_;
  int operations_ = 0;
  // The items of lists and objects in JSON.
  std::string weights_, inputs_, roles_, nodes_, types_;
};

Bytes chain(int layers) {
  Export model;
  std::string x = "x";
  for (int i = 0; i < layers; ++i) x = model.layer(x);
  return std::move(model).finish(x);
}

// Its matmuls merge into one, so every weight is hoisted to the first layer.
Bytes wide(int layers) {
  Export model;
  std::string sum = model.layer("x");
  for (int i = 1; i < layers; ++i)
    sum = model.call("add.Tensor", {{"self", sum}, {"other", model.layer("x")}});
  return std::move(model).finish(sum);
}

compiler::Compiled compile(const Bytes& archive, const compiler::Options& options = {}) {
  return compiler::compile({{pt2::import_archive(archive)}}, options);
}

uint64_t walks_to_compile(const Bytes& archive) {
  const uint64_t before = Walk::count();
  compile(archive);
  return Walk::count() - before;
}

// The numbers that the text gives its operations, from top to bottom.
std::vector<NodeId> printed_numbers(const Module& module) {
  std::vector<NodeId> numbers;
  std::istringstream text(print(module));
  for (std::string first, rest; text >> first && std::getline(text, rest);) {
    if (first.starts_with('%')) numbers.push_back(std::stoul(first.substr(1)));
  }
  return numbers;
}

void expect_numbered_in_order(const Module& module) {
  const Graph& graph = module.entries[0];
  const std::vector<NodeId> numbers = printed_numbers(module);
  ASSERT_EQ(numbers.size(), graph.size());
  for (const NodeId id : graph.forwards()) {
    ASSERT_EQ(numbers[id], id);
    for (const NodeId operand : graph[id].operands) ASSERT_LT(operand, id);
  }
}

// Every operation of the model still has its place in the export as its ID, and its entry in the output map.
// The matmuls still lead back to the linear layers.
void expect_source_ids_of_import(const Graph& graph, SourceId operations) {
  const std::vector<SourceOp>& sources = graph.provenance->sources();
  ASSERT_EQ(sources.size(), operations + 1);  // The last is the output.
  ASSERT_EQ(graph.values.size(), operations);
  std::vector<SourceId> linears;
  for (SourceId id = 0; id < operations; ++id) {
    ASSERT_EQ(sources[id].name, fmt::format("op{}", id));
    ASSERT_EQ(graph.values[id].source, id);
    if (sources[id].target == "aten.linear.default") linears.push_back(id);
  }
  std::vector<Origin> matmuls;
  for (const NodeId id : graph.forwards()) {
    if (graph[id].is<Matmul>()) matmuls.push_back(graph[id].origin);
  }
  EXPECT_EQ(graph.provenance->sources_of(matmuls), linears);
}

TEST(Scaling, WalksTheGraphAsOftenFor512LayersAsFor128) {
  for (const auto model : {chain, wide}) {
    const uint64_t walks = walks_to_compile(model(128));
    EXPECT_GT(walks, compiler::standard_pass_table().size());
    EXPECT_EQ(walks_to_compile(model(512)), walks);
  }
}

TEST(Scaling, MoreLayersNeedNoMoreKernels) {
  EXPECT_EQ(compile(chain(512)).program.kernels.size(), compile(chain(128)).program.kernels.size());
  // The first kernel of the sum, the last, and one for all between; and the matmul.
  EXPECT_LE(compile(wide(512)).program.kernels.size(), 4U);
}

TEST(Scaling, EveryStageIsNumberedInOrderAndKeepsItsSourceIds) {
  for (const auto& [archive, operations] :
       {std::pair(chain(128), 2 * 128), std::pair(wide(128), 3 * 128 - 1)}) {
    size_t stages = 0;
    const auto observe = [&, count = operations](const Module& module) {
      SCOPED_TRACE(module.stage);
      expect_numbered_in_order(module);
      expect_source_ids_of_import(module.entries[0], count);
      ++stages;
    };
    compile(archive, {.observe = observe});
    EXPECT_EQ(stages, 1 + compiler::standard_pass_table().size());
  }
}

}  // namespace
}  // namespace wootz::test
