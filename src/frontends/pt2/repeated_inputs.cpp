#include "frontends/pt2/repeated_inputs.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/error.hpp"
#include "compiler/ops/assertion.hpp"
#include "compiler/ops/math.hpp"
#include "compiler/ops/shape.hpp"
#include "frontends/pt2/graph_lowerer.hpp"

namespace wootz::pt2 {
namespace {

constexpr const char* remedy = "export it again with a tensor of its own for each input, such as x.clone()";

// Those of the parameters whose storage the graph reads under no name.
std::vector<std::string> unread_parameters(Archive& archive, const TextViewSet& used) {
  const ExportedProgram& program = archive.program();
  std::vector<std::string> unread;
  std::vector<const std::string*> read;
  for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
    const auto& [kind, target] = program.input_roles[i];
    if (kind != "parameter") continue;
    if (used.contains(program.graph.inputs[i].name)) {
      read.push_back(&target);
    } else {
      unread.push_back(target);
    }
  }
  if (unread.empty()) return {};
  std::unordered_set<std::string> read_storages;
  for (const std::string* name : read) read_storages.insert(archive.weight(*name).storage_name);
  std::erase_if(unread,
                [&](const auto& name) { return read_storages.contains(archive.weight(name).storage_name); });
  return unread;
}

// Buffers that models often leave unread, and that may well equal an example by chance.
bool is_bookkeeping(std::string_view buffer) {
  const std::string_view name = buffer.substr(buffer.rfind('.') + 1);
  return name == "num_batches_tracked" || name == "position_ids" || name == "token_type_ids";
}

// The same for buffers.
std::vector<std::pair<std::string, Weight>> unread_buffers(Archive& archive, const TextViewSet& used) {
  const ExportedProgram& program = archive.program();
  std::vector<std::pair<std::string, Weight>> unread;
  std::unordered_set<std::string> read_storages;
  for (size_t i = 0; i < program.graph.inputs.size(); ++i) {
    const auto& [kind, target] = program.input_roles[i];
    if (kind != "buffer" || is_bookkeeping(target)) continue;
    try {
      Weight weight = archive.weight(target);
      if (used.contains(program.graph.inputs[i].name)) {
        read_storages.insert(weight.storage_name);
      } else if (!weight.storage.text().empty()) {
        unread.emplace_back(target, std::move(weight));
      }
    } catch (const Error&) {
      continue;  // No input is of a kind that we cannot read.
    }
  }
  std::erase_if(unread,
                [&](const auto& buffer) { return read_storages.contains(buffer.second.storage_name); });
  return unread;
}

// Nothing marks an example as a buffer, so one that is equal to it in every way has to count.
bool may_be(const Sample& sample, const Weight& buffer) {
  const TensorMeta& a = sample.meta;
  const TensorMeta& b = buffer.meta;
  const auto same = [](const SymInt& x, const SymInt& y) { return x.value == y.value; };
  return a.dtype == b.dtype && std::ranges::equal(a.sizes, b.sizes, same) &&
         same(a.storage_offset, b.storage_offset) && sample.storage.text() == buffer.storage.text();
}

// They are optional, and a model runs without them.
std::vector<Sample> readable_samples(const Archive& archive) {
  try {
    return archive.samples();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace

std::vector<RepeatedInput> find_repeated_inputs(Archive& archive) {
  const TextViewSet used = used_names(archive.program().graph);
  const std::vector<std::string> inputs = tensor_inputs(archive.program());
  const std::vector<std::string> unread = unread_parameters(archive, used);
  const auto buffers = unread_buffers(archive, used);
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  if (unread.empty() && buffers.empty() && std::ranges::all_of(inputs, is_used)) return {};

  const std::vector<Sample> samples = readable_samples(archive);
  std::unordered_map<size_t, size_t> kept;  // By the first position of an example.
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!is_used(inputs[i])) continue;
    kept.emplace(samples[i].first, i);
    for (const auto& [name, buffer] : buffers) {
      require(
          !may_be(samples[i], buffer),
          "the model seems to have been exported with its buffer '{}' as the example for '{}', so that its "
          "graph reads that input in place of the buffer; export it again with an example that has other "
          "values",
          escaped(name), escaped(inputs[i]));
    }
    if (!samples[i].is_parameter) continue;
    for (const std::string& name : unread) {
      require(
          archive.weight(name).storage.text() != samples[i].storage.text(),
          "the model was exported with its parameter '{}' as the example for '{}', so its graph reads that "
          "input in place of the parameter; {}",
          escaped(name), escaped(inputs[i]), remedy);
    }
  }
  std::vector<RepeatedInput> repeated;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (!is_used(inputs[i]) && kept.contains(samples[i].first))
      repeated.push_back({inputs[i], inputs[kept.at(samples[i].first)]});
  }
  return repeated;
}

void require_equal(const RepeatedInput& inputs, const Scope& scope) {
  const std::string cause = fmt::format("the model was exported with one example for both '{}' and '{}'",
                                        escaped(inputs.lost), escaped(inputs.kept));
  const Tensor& kept = scope.tensor({.name = inputs.kept});
  require(!kept.is_written(), "{}, so its graph does not say which of them it writes to; {}", cause, remedy);
  const ops::Value a = kept.read();
  const ops::Value b = ops::assume_shape(scope.tensor({.name = inputs.lost}).read(), a.shape(), cause);
  require(a.dtype() == b.dtype(), "the archive is damaged: its examples do not fit its graph");

  ops::Builder& builder = a.builder();
  builder.set_origin(builder.provenance().add({.name = inputs.lost, .target = "input"}));
  const auto differs = [](ops::Value x, ops::Value y) { return ops::pointwise(ir::ScalarOp::ne, {x, y}); };
  const ops::Value both_nan = ops::pointwise(ir::ScalarOp::bit_and, {differs(a, a), differs(b, b)});
  const ops::Value agrees = ops::pointwise(ir::ScalarOp::eq, {differs(a, b), both_nan});
  ops::add_assertion(ops::reduce_all(ir::ScalarOp::min, agrees), std::nullopt,
                     fmt::format("{}, so its graph is right only if they are equal; {}", cause, remedy));
}

}  // namespace wootz::pt2
