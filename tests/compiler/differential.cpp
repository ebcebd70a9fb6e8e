#include "compiler/differential.hpp"

#include "base/error.hpp"
#include "runtime/context.hpp"
#include "support/oracle.hpp"

namespace wootz::test {
namespace {

void expect_case(runtime::Context& context, size_t entry, const Case& tested) {
  std::mt19937 random(entry);
  ir::StateValues state;
  for (const int64_t size : tested.sizes) {
    const std::vector<Array> given = random_inputs(tested.graph, {{"n", size}}, random);
    std::vector<Array> inputs = given;
    std::vector<Array> expected = ir::interpret(tested.graph, inputs, state);
    for (const Array& array : inputs) expected.push_back(array);
    for (Array& array : expected)
      array.bytes = Bytes::copy_of(array.bytes.text());  // The call may write to inputs.

    std::vector<Array> actual = context.run(entry, given);
    actual.insert(actual.end(), given.begin(), given.end());
    EXPECT_TRUE(agree(actual, expected)) << tested.graph.name << " with n = " << size;
  }
}

}  // namespace

void add_case(std::vector<Case>& cases, std::string name,
              const std::function<std::vector<ir::Value>(ir::Builder&)>& build, std::vector<int64_t> sizes) {
  ir::Builder builder;
  int count = 0;
  for (const ir::Value value : build(builder)) builder.output(fmt::format("output{}", count++), value);
  cases.push_back({std::move(builder).finish(), std::move(sizes)});
  cases.back().graph.name = std::move(name);
}

void expect_agreement(const std::vector<Case>& cases, const compiler::Options& options) {
  ir::Module module;
  for (const Case& tested : cases) module.entries.push_back(tested.graph);
  const runtime::Program program = compiler::compile(module, options).program;
  ASSERT_FALSE(program.code.empty());
  for (const runtime::Code& code : program.code) {
    SCOPED_TRACE(fmt::format("{} {}", options.cxx, code.target));
    runtime::Context context(std::make_shared<runtime::Model>(program, code.target));
    for (size_t entry = 0; entry < cases.size(); ++entry) expect_case(context, entry, cases[entry]);
  }
}

void expect_agreement_everywhere(const std::vector<Case>& cases) {
  std::vector<runtime::Target> targets = runtime::host_family_targets();
  std::erase_if(targets, [](runtime::Target target) { return !host_runs(target); });
  for (const char* cxx : {"", "g++"}) expect_agreement(cases, {.targets = targets, .cxx = cxx});
}

ir::Value weight(ir::Builder& builder, std::vector<int64_t> shape) {
  static std::mt19937 random(1);
  return builder.constant("weight", random_array(DType::f32, std::move(shape), random));
}

}  // namespace wootz::test
