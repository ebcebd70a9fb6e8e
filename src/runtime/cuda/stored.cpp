#include "runtime/cuda/stored.hpp"

#include "runtime/cuda/kernel_abi.hpp"
#include "runtime/stored_list.hpp"

namespace wootz::runtime::cuda {
namespace {

template <class Items, class Convert>
auto each(const Items& items, const Convert& convert) {
  std::vector<decltype(convert(*items.begin()))> converted;
  converted.reserve(items.size());
  for (const auto& item : items) converted.push_back(convert(item));
  return converted;
}

// A table's children are made in separate statements, because the order in which arguments are evaluated
// would show in the bytes.
class Encoder {
 public:
  Encoder(flatbuffers::FlatBufferBuilder& builder, const std::function<uint32_t(const Bytes&)>& place)
      : builder_(builder), place_(place) {}

  flatbuffers::Offset<stored::CudaProgram> encode(const Program& program) {
    const auto entries = tables(program.entries);
    const auto kernels = tables(program.kernels);
    const auto weights = structs(program.weights);
    return stored::CreateCudaProgram(builder_, entries, kernels, weights, tables(program.code));
  }

 private:
  static stored::CudaArgument encode(const Argument& argument) {
    return {static_cast<uint8_t>(argument.kind), argument.index};
  }
  static stored::CudaWeight encode(const Weight& weight) {
    return {weight.source, weight.panels, weight.depth};
  }
  static stored::CudaMatrix encode(const Matrix& matrix) {
    return {encode(matrix.memory), matrix.offset, matrix.stride, matrix.batch_stride,
            matrix.has_dense_columns};
  }

  template <class T>
  flatbuffers::Offset<flatbuffers::Vector<const decltype(encode(std::declval<T>()))*>> structs(
      const std::vector<T>& items) {
    return builder_.CreateVectorOfStructs(each(items, [](const T& item) { return encode(item); }));
  }

  flatbuffers::Offset<stored::Check> table(const Check& check) {
    return stored::CreateCheck(builder_, static_cast<uint8_t>(check.kind), check.source,
                               builder_.CreateString(check.text));
  }

  flatbuffers::Offset<stored::CudaCommand> table(const Command& command) {
    if (const auto* m = std::get_if<Matmul>(&command)) {
      const stored::CudaMatmul matmul(static_cast<uint8_t>(m->dtype), m->batch, m->rows, m->depth, m->columns,
                                      encode(m->left), encode(m->right), encode(m->result));
      return stored::CreateCudaCommand(builder_, 0, &matmul);
    }
    const auto& launch = std::get<Launch>(command);
    const auto arguments = structs(launch.arguments);
    const auto checks = tables(launch.checks);
    return stored::CreateCudaCommand(
        builder_, stored::CreateCudaLaunch(builder_, launch.kernel, launch.blocks, launch.threads,
                                           launch.shared_bytes, arguments, checks));
  }

  flatbuffers::Offset<stored::CudaStep> table(const Step& step) {
    const auto refusal = builder_.CreateSharedString(step.refusal);
    const auto commands = tables(step.commands);
    return stored::CreateCudaStep(builder_, refusal, commands, step.scratch_bytes,
                                  builder_.CreateVector(step.results), step.layer);
  }

  flatbuffers::Offset<stored::CudaEntry> table(const Entry& entry) {
    const auto steps = tables(entry.steps);
    return stored::CreateCudaEntry(builder_, steps, builder_.CreateVector(entry.buffer_bytes));
  }

  flatbuffers::Offset<stored::CudaKernel> table(const Kernel& kernel) {
    return stored::CreateCudaKernel(builder_, builder_.CreateString(kernel.symbol), kernel.unit);
  }

  flatbuffers::Offset<stored::CudaCode> table(const Code& code) {
    return stored::CreateCudaCode(builder_, code.chip, code.is_ptx, code.toolkit, abi::cuda_version,
                                  builder_.CreateVector(each(code.units, place_)));
  }

  template <class T>
  auto tables(const std::vector<T>& items)
      -> flatbuffers::Offset<flatbuffers::Vector<decltype(table(items[0]))>> {
    return builder_.CreateVector(each(items, [&](const T& item) { return table(item); }));
  }

  flatbuffers::FlatBufferBuilder& builder_;
  const std::function<uint32_t(const Bytes&)>& place_;
};

Argument argument_of(const stored::CudaArgument* argument) {
  return {Argument::Kind{argument->kind()}, argument->index()};
}

Matrix matrix_of(const stored::CudaMatrix& matrix) {
  return {argument_of(&matrix.memory()), matrix.offset(), matrix.stride(), matrix.batch_stride(),
          matrix.has_dense_columns()};
}

Check check_of(const stored::Check* check) {
  return {Check::Kind{check->kind()}, check->source(), check->text()->str()};
}

Command command_of(const stored::CudaCommand* command) {
  if (const stored::CudaLaunch* launch = command->launch()) {
    return Launch{launch->kernel(),
                  launch->blocks(),
                  launch->threads(),
                  launch->shared_bytes(),
                  each(*launch->arguments(), argument_of),
                  each(*launch->checks(), check_of)};
  }
  const stored::CudaMatmul* m = command->matmul();
  if (m == nullptr) fail_damaged("a command is empty");
  return Matmul{DType{m->dtype()},
                m->batch(),
                m->rows(),
                m->depth(),
                m->columns(),
                matrix_of(m->left()),
                matrix_of(m->right()),
                matrix_of(m->result())};
}

Step step_of(const stored::CudaStep* step) {
  return {step->refusal()->str(),
          each(*step->commands(), command_of),
          step->scratch_bytes(),
          {step->results()->begin(), step->results()->end()},
          step->layer()};
}

Entry entry_of(const stored::CudaEntry* entry) {
  return {each(*entry->steps(), step_of), {entry->buffer_bytes()->begin(), entry->buffer_bytes()->end()}};
}

}  // namespace

flatbuffers::Offset<stored::CudaProgram> encode(const Program& program,
                                                flatbuffers::FlatBufferBuilder& builder,
                                                const std::function<uint32_t(const Bytes&)>& place) {
  return Encoder(builder, place).encode(program);
}

Program decode(const stored::CudaProgram& stored, const std::function<Bytes(uint32_t segment)>& code_in) {
  Program program{.entries = each(*stored.entries(), entry_of)};
  for (const stored::CudaKernel* kernel : *stored.kernels())
    program.kernels.push_back({kernel->symbol()->str(), kernel->unit()});
  for (const stored::CudaWeight* weight : checked_list(stored.weights()))
    program.weights.push_back({weight->source(), weight->panels(), weight->depth()});
  for (const stored::CudaCode* code : *stored.code()) {
    if (code->kernel_abi() == abi::cuda_version)
      program.code.push_back({code->chip(), code->is_ptx(), code->toolkit(), each(*code->units(), code_in)});
  }
  return program;
}

}  // namespace wootz::runtime::cuda
