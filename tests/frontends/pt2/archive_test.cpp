#include <gmock/gmock.h>

#include <random>

#include "base/error.hpp"
#include "base/file.hpp"
#include "compiler/ir/interpreter.hpp"
#include "compiler/ir/verifier.hpp"
#include "frontends/pt2/import.hpp"
#include "support/error_message.hpp"
#include "support/zipped.hpp"

namespace wootz::pt2 {
namespace {

using test::Members;
using testing::ElementsAre;
using testing::HasSubstr;

// Its length puts the data of the first member on an 8-byte boundary.
constexpr const char* weight_member = "m/data/weights/a_weight_00";
constexpr const char* config_member = "m/data/weights/model_weights_config.json";
constexpr const char* graph_member = "m/models/model.json";

// An export of `return {"y": x + self.w}`, with w = [2, 3] taken from the storage [1, 2, 3].
Members export_members() {
  const std::string meta =
      R"({"dtype":7,"sizes":[{"as_int":2}],"strides":[{"as_int":1}],"storage_offset":{"as_int":1},"layout":7})";
  const std::string leaf = R"({\"type\":null})";
  const float weight[] = {1, 2, 3};
  return {
      {weight_member, std::string(reinterpret_cast<const char*>(weight), sizeof(weight))},
      {config_member,
       R"({"config":{"w":{"path_name":"a_weight_00","use_pickle":false,"tensor_meta":)" + meta + "}}}"},
      {"m/data/constants/model_constants_config.json", R"({"config":{}})"},
      {graph_member, R"({"schema_version":{"major":8},"range_constraints":{},"graph_module":{"graph":{
        "inputs":[{"as_tensor":{"name":"p_w"}},{"as_tensor":{"name":"x"}}],
        "outputs":[{"as_tensor":{"name":"sum"}}],
        "nodes":[{"target":"torch.ops.aten.add.Tensor","outputs":[{"as_tensor":{"name":"sum"}}],
          "inputs":[{"name":"self","arg":{"as_tensor":{"name":"x"}}},{"name":"other","arg":{"as_tensor":{"name":"p_w"}}}],
          "metadata":{"nn_module_stack":"L__self__,,M;L__self__a.0,a.0,Block",
            "stack_trace":"File \"net.py\", line 3, in forward\n    a(x)\n  File \"net.py\", line 12, in f\n    x + w"}}],
        "sym_int_values":{},"sym_bool_values":{},
        "tensor_values":{"p_w":)" +
                         meta + R"(,"x":)" + meta + R"(,"sum":)" + meta +
                         R"(}},
        "signature":{"input_specs":[{"parameter":{"parameter_name":"w"}},{"user_input":{}}],
          "output_specs":[{"user_output":{}}]},
        "module_call_graph":[{"signature":{
          "in_spec":"[1,{\"type\":\"builtins.tuple\",\"context\":null,\"children_spec\":[)"
                         R"({\"type\":\"builtins.tuple\",\"context\":null,\"children_spec\":[)" +
                         leaf +
                         R"(]},{\"type\":\"builtins.dict\",\"context\":\"[]\",\"children_spec\":[]}]}]",
          "out_spec":"[1,{\"type\":\"builtins.dict\",\"context\":[\"y\"],\"children_spec\":[)" +
                         leaf + R"(]}]"}}]}})"},
  };
}

Bytes zipped(const Members& members) { return test::zipped(members, weight_member); }

std::string refusal(const Bytes& archive) {
  return test::error_message([&] { import_archive(archive); });
}

std::string refusal_after_edit(const char* member, std::string_view from, std::string_view to) {
  Members members = export_members();
  std::string& text = members.at(member);
  text.replace(text.find(from), from.size(), to);
  return refusal(zipped(members));
}

TEST(Archive, ImportsAGraphWithItsNamesAndSource) {
  const ir::Graph graph = import_archive(zipped(export_members()));
  ir::verify(graph);
  const Array x = Array::allocate(DType::f32, {2});
  std::ranges::fill(x.mutable_elements<float>(), 10.0F);
  EXPECT_THAT(ir::interpret(graph, {x})[0].elements<float>(), ElementsAre(12, 13));
  EXPECT_EQ(graph.outputs[0].name, "y");
  EXPECT_EQ(graph.call_structure,
            R"({"args":[{"tensor":0}],"kwargs":{},"result":{"dict":[["y",{"tensor":0}]]}})");

  const ir::Provenance& provenance = *graph.provenance;
  EXPECT_EQ(provenance.describe(graph[graph.outputs[0].value].origin),
            "#0 sum (aten.add.Tensor) at net.py:12");
  EXPECT_EQ(provenance.sources()[0].module, "a.0");
  EXPECT_EQ(provenance.stack(provenance.sources()[0])[0].code, "a(x)");
}

TEST(Archive, LeavesWeightsWhereTheyLie) {
  const Bytes archive = zipped(export_members());
  const ir::Graph graph = import_archive(archive);
  const size_t storage = archive.text().find(export_members().at(weight_member));
  EXPECT_EQ(graph[0].as<ir::Constant>()->data.bytes.data(), archive.data() + storage + sizeof(float));
}

TEST(Archive, SaysWhatElseAFileIs) {
  EXPECT_THAT(refusal(Bytes()), HasSubstr("not a .pt2 file"));
  EXPECT_THAT(refusal(Bytes::copy_of("GGUF")), HasSubstr("not a .pt2 file"));
  EXPECT_THAT(refusal(zipped({{"m/data.pkl", "x"}})), HasSubstr("torch.save checkpoint"));
  EXPECT_THAT(refusal(zipped({{"m/data.pkl", "x"}, {"m/constants.pkl", "x"}})), HasSubstr("TorchScript"));
  EXPECT_THAT(refusal(zipped({{"m/data/aotinductor/model/a.so", "x"}})), HasSubstr("AOTInductor"));
  EXPECT_THAT(refusal(zipped({{"serialized_exported_program.json", "x"}})), HasSubstr("old format"));
  EXPECT_THAT(refusal(zipped({{"m/models/a.json", "x"}, {"m/models/b.json", "x"}})), HasSubstr("2 programs"));
  EXPECT_THAT(refusal(zipped({{"notes.txt", "x"}})), HasSubstr("no exported program"));
}

TEST(Archive, RefusesEveryTruncation) {
  const Bytes archive = zipped(export_members());
  for (size_t size = 2; size < archive.size(); ++size) {
    ASSERT_THAT(refusal(archive.slice(0, size)), HasSubstr("truncated")) << size;
  }
}

TEST(Archive, ChecksTheGraphsChecksum) {
  std::string bytes(zipped(export_members()).text());
  bytes.replace(bytes.find("aten.add"), 8, "aten.sub");
  EXPECT_THAT(refusal(Bytes::copy_of(bytes)), HasSubstr("checksum"));
}

TEST(Archive, ChecksTheChecksumOfAWeightThatItLeavesInPlace) {
  std::string bytes(zipped(export_members()).text());
  bytes[bytes.find(export_members().at(weight_member)) + sizeof(float)] ^= 1;
  EXPECT_THAT(refusal(Bytes::copy_of(bytes)), HasSubstr(std::string(weight_member) + " fails its checksum"));
}

TEST(Archive, KeepsWeightsInsideTheirStorage) {
  const auto with = [](std::string_view from, std::string_view to) {
    return refusal_after_edit(config_member, from, to);
  };
  EXPECT_THAT(with(R"(offset":{"as_int":1)", R"(offset":{"as_int":2)"), HasSubstr("reaches past"));
  EXPECT_THAT(with(R"([{"as_int":1}])", R"([{"as_int":2}])"), HasSubstr("reaches past"));
  EXPECT_THAT(with(R"([{"as_int":1}])", R"([{"as_int":-1}])"), HasSubstr("negative"));
  EXPECT_THAT(with(R"([{"as_int":1}])", R"([{"as_int":9223372036854775807}])"), HasSubstr("64 bits"));
  EXPECT_THAT(with(R"("dtype":7)", R"("dtype":8)"), HasSubstr("reaches past"));
  EXPECT_THAT(with("a_weight_00", "other"), HasSubstr("no member"));
  EXPECT_THAT(with("false", "true"), HasSubstr("never runs pickle"));
}

TEST(Archive, RefusesABrokenGraph) {
  const auto with = [](std::string_view from, std::string_view to) {
    return refusal_after_edit(graph_member, from, to);
  };
  EXPECT_THAT(with(R"("major":8)", R"("major":9)"), HasSubstr("schema version 9"));
  EXPECT_THAT(with(R"("nodes")", R"("knots")"), HasSubstr("not as torch.export.save writes it"));
  EXPECT_THAT(with(R"("arg":{"as_tensor":{"name":"x")", R"("arg":{"as_tensor":{"name":"z")"),
              HasSubstr("undefined value `z`"));
  EXPECT_THAT(with(R"({"name":"self")", R"({"name":"mode","arg":{"as_int":1}},{"name":"self")"),
              HasSubstr("at net.py:12: its argument `mode` is not supported"));
  EXPECT_THAT(with("aten.add", R"(aten.\u001b[2J)"), HasSubstr(R"(aten.\x1b[2J)"));
}

// A changed digit or letter usually leaves valid JSON, so these reach the importer itself.
TEST(Archive, GivesAValidGraphOrAnErrorAfterRandomDamage) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 500; ++trial) {
    Members members = export_members();
    std::string& text = members.at(trial % 4 == 0 ? config_member : graph_member);
    text[random() % text.size()] = "0189axw_"[random() % 8];
    ir::Graph graph;
    const std::string message = test::error_message([&] { graph = import_archive(zipped(members)); });
    EXPECT_THAT(message, testing::Not(HasSubstr("internal"))) << trial;
    EXPECT_NO_THROW(ir::verify(graph)) << trial;
  }
}

}  // namespace
}  // namespace wootz::pt2
