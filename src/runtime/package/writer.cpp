#include <algorithm>
#include <numeric>
#include <set>

#include "base/failure.hpp"
#include "base/text_map.hpp"
#include "package_generated.h"
#include "runtime/cpu/kernel_abi.hpp"
#include "runtime/package/cuda.hpp"
#include "runtime/package/header.hpp"
#include "runtime/package/package.hpp"
#include "runtime/package/source_paths.hpp"

namespace wootz::runtime {
namespace {

// Builds the FlatBuffer and gives each segment its place. A table's children are made in separate statements,
// because the order in which arguments are evaluated would show in the bytes.
class Encoder {
 public:
  struct Placed {
    uint64_t offset;
    const Bytes* bytes;
    Hash128 checksum;
  };

  // The first segments are the weights, whose checksums are given, and the last are the CPU's code.
  Encoder(const Program& program, std::span<const Hash128> checksums) {
    for (size_t i = 0; i < program.weights.size(); ++i) place(program.weights[i], checksums[i]);
    builder_.Finish(encode(program));
  }

  std::string_view metadata() const {
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }
  std::span<const Placed> segments() const { return segments_; }
  uint64_t segment_bytes() const { return end_; }

 private:
  // Gives the segment's number.
  uint32_t place(const Bytes& bytes, size_t alignment = cache_line_bytes) {
    return place(bytes, hash128(bytes.text()), alignment);
  }
  uint32_t place(const Bytes& bytes, Hash128 checksum, size_t alignment = cache_line_bytes) {
    segments_.push_back({aligned(end_, alignment), &bytes, checksum});
    end_ = segments_.back().offset + bytes.size();
    return static_cast<uint32_t>(segments_.size() - 1);
  }

  template <class T>
  auto tables(const std::vector<T>& items) {
    std::vector<decltype(encode(items[0]))> offsets;
    offsets.reserve(items.size());
    for (const T& item : items) offsets.push_back(encode(item));
    return builder_.CreateVector(offsets);
  }

  template <class T>
  auto structs(const std::vector<T>& items) {
    std::vector<decltype(encode(items[0]))> encoded;
    encoded.reserve(items.size());
    for (const T& item : items) encoded.push_back(encode(item));
    return builder_.CreateVectorOfStructs(encoded);
  }

  template <class Enum>
  static uint8_t number(Enum value) {
    return static_cast<uint8_t>(value);
  }

  static stored::SizeRow encode(const SizeRow& row) {
    return {number(row.kind), number(row.op), row.a, row.b};
  }
  static stored::Buffer encode(const Buffer& buffer) { return {number(buffer.space), buffer.index}; }
  static stored::Measurement encode(const Measurement& m) {
    return {m.step, m.buffer, m.min, m.max, m.source, m.arena_bytes};
  }
  static stored::Division encode(const Division& d) { return {d.units, d.units_per_task, d.most_parts}; }
  static stored::Share encode(const Share& share) { return {share.source, share.fraction}; }
  static stored::Segment encode(const Placed& segment) {
    return {segment.offset, segment.bytes->size(), segment.checksum.high, segment.checksum.low};
  }

  flatbuffers::Offset<flatbuffers::String> encode(const std::string& text) {
    const auto [found, added] = strings_.emplace(text);
    if (added) found->second = builder_.CreateString(text);
    return found->second;
  }

  flatbuffers::Offset<stored::Axis> encode(const Axis& axis) {
    return stored::CreateAxis(builder_, axis.size, axis.min, axis.max, encode(axis.text));
  }

  flatbuffers::Offset<stored::Port> encode(const Port& port) {
    const auto axes = tables(port.axes);
    const auto strides = port.strides.empty() ? 0 : builder_.CreateVector(port.strides);
    if (!port.strides.empty() || port.storage_offset) features_.emplace(input_layouts_feature);
    return stored::CreatePort(builder_, encode(port.name), number(port.dtype), axes, port.mutated, strides,
                              port.storage_offset);
  }

  flatbuffers::Offset<stored::Guard> encode(const Guard& guard) {
    return stored::CreateGuard(builder_, guard.condition, encode(guard.text), guard.source);
  }

  flatbuffers::Offset<stored::Check> encode(const Check& check) {
    return stored::CreateCheck(builder_, number(check.kind), check.source, encode(check.text));
  }

  flatbuffers::Offset<stored::Step> encode(const Step& step) {
    const auto buffers = builder_.CreateVector(step.buffers);
    const auto sizes = builder_.CreateVector(step.sizes);
    const auto checks = tables(step.checks);
    const auto sources = builder_.CreateVector(step.sources);
    const auto shares = structs(step.shares);
    const auto read_only_states =
        step.read_only_states.empty() ? 0 : builder_.CreateVector(step.read_only_states);
    const stored::Division division = encode(step.division.value_or(Division{}));
    return stored::CreateStep(builder_, step.kernel, buffers, sizes, step.tasks, step.scratch_bytes,
                              step.flops, checks, sources, step.bytes, shares, step.body, step.most_parts,
                              read_only_states, step.division ? &division : nullptr);
  }

  flatbuffers::Offset<stored::Entry> encode(const Entry& entry) {
    const auto name = encode(entry.name);
    const auto inputs = tables(entry.inputs);
    const auto outputs = tables(entry.outputs);
    const auto call_structure = encode(entry.call_structure);
    const auto sizes = structs(entry.sizes);
    if (std::ranges::any_of(entry.sizes, [](const SizeRow& row) { return row.op > SizeOp::less; }))
      features_.emplace(float_sizes_feature);
    const auto guards = tables(entry.guards);
    const auto buffers = structs(entry.buffers);
    const auto steps = tables(entry.steps);
    return stored::CreateEntry(builder_, name, inputs, outputs, call_structure, sizes, guards, buffers,
                               entry.arena_bytes, steps, structs(entry.measurements));
  }

  flatbuffers::Offset<stored::Source> encode(const Source& source) {
    const auto name = encode(source.name);
    const auto target = encode(source.target);
    const auto module = encode(source.module);
    return stored::CreateSource(builder_, name, target, module, encode(source.location));
  }

  flatbuffers::Offset<stored::State> encode(const State& state) {
    const auto shape = builder_.CreateVector(state.shape);
    return stored::CreateState(builder_, encode(state.name), number(state.dtype), shape,
                               place(state.initial));
  }

  flatbuffers::Offset<stored::Code> encode(const Code& code) {
    const std::string target = to_string(code.target);
    return stored::CreateCode(builder_, builder_.CreateString(target), abi::version,
                              place(code.shared_object, PackageHeader::page_bytes));
  }

  flatbuffers::Offset<stored::Attachment> encode(const Attachment& attachment) {
    return stored::CreateAttachment(builder_, encode(attachment.name), place(attachment.bytes));
  }

  flatbuffers::Offset<stored::Program> encode(const Program& program) {
    const auto entries = tables(program.entries);
    const auto bodies = tables(program.bodies);
    const auto kernels = tables(program.kernels);
    std::vector<uint32_t> weight_segments(program.weights.size());
    std::iota(weight_segments.begin(), weight_segments.end(), 0U);
    const auto weights = builder_.CreateVector(weight_segments);
    const auto states = tables(program.states);
    sources_ = with_relative_paths(program.sources);
    const auto sources = tables(sources_);
    const auto attachments = tables(program.attachments);
    const auto on_gpu =
        program.cuda ? cuda::encode(*program.cuda, builder_, [&](const Bytes& unit) { return place(unit); })
                     : 0;
    if (program.cuda) features_.emplace(cuda_stretches_feature);
    if (program.cuda && std::ranges::any_of(program.cuda->weights, &cuda::Weight::is_paired))
      features_.emplace(cuda_pairs_feature);
    if (program.cuda && cuda::needs_dtypes_feature(*program.cuda)) features_.emplace(cuda_dtypes_feature);
    if (program.cuda && std::ranges::any_of(program.cuda->entries, [](const cuda::Entry& entry) {
          return std::ranges::any_of(entry.steps, &cuda::Step::cudnn_call);
        }))
      features_.emplace(cudnn_feature);
    const auto has_alternatives = [](const cuda::Entry& entry) {
      return std::ranges::any_of(entry.steps,
                                 [](const cuda::Step& step) { return !step.alternatives.empty(); });
    };
    if (program.cuda && std::ranges::any_of(program.cuda->entries, has_alternatives))
      features_.emplace(cuda_alternatives_feature);
    const auto code = tables(program.code);
    const auto segments = structs(segments_);
    const auto features = tables(std::vector(features_.begin(), features_.end()));
    return stored::CreateProgram(builder_, features, segments, entries, kernels, code, weights, states,
                                 sources, attachments, on_gpu, bodies);
  }

  flatbuffers::FlatBufferBuilder builder_;
  std::set<std::string> features_;  // That what has been encoded needs.
  // The builder can share strings too, but looks them up in a tree.
  TextMap<flatbuffers::Offset<flatbuffers::String>, std::string_view> strings_;
  std::vector<Source> sources_;  // `strings_` points into them.
  std::vector<Placed> segments_;
  uint64_t end_ = 0;
};

}  // namespace

void PackageWriter::write_weights(const Program& outline, const std::function<Bytes()>& next_weight) {
  checksums_.resize(outline.weights.size());
  const Encoder encoder(outline, checksums_);
  segments_offset_ = PackageHeader{.metadata_bytes = encoder.metadata().size()}.segments_offset();
  for (size_t i = 0; i < checksums_.size(); ++i) {
    const Bytes weight = next_weight ? next_weight() : outline.weights[i];
    checksums_[i] = hash128(weight.text());
    write_at(segments_offset_ + encoder.segments()[i].offset, weight.text());
  }
}

void PackageWriter::write_rest(const Program& program) {
  invariant(program.weights.size() == checksums_.size(), "a package's weights are written first");
  const Encoder encoder(program, checksums_);
  PackageHeader header{.metadata_bytes = encoder.metadata().size(),
                       .metadata_checksum = hash128(encoder.metadata())};
  header.file_bytes = header.segments_offset() + encoder.segment_bytes();
  invariant(header.segments_offset() == segments_offset_, "an outline has as much metadata as its program");

  for (const Encoder::Placed& segment : encoder.segments().subspan(checksums_.size()))
    write_at(segments_offset_ + segment.offset, segment.bytes->text());
  write_at(header.file_bytes, {});
  write_out(pending_);
  file_.rewrite_start(
      std::string(reinterpret_cast<const char*>(&header), sizeof header).append(encoder.metadata()));
}

void PackageWriter::write_at(uint64_t offset, std::string_view data) {
  write(std::string(offset - written_ - pending_.size(), '\0'));
  write(data);
}

// In whole, aligned huge pages. The page cache keeps data in pieces as large as the writes that brought it,
// and only whole ones can be mapped as huge pages.
void PackageWriter::write(std::string_view data) {
  while (!data.empty()) {
    const std::string_view piece = data.substr(0, huge_page_bytes - pending_.size());
    data.remove_prefix(piece.size());
    if (piece.size() == huge_page_bytes) {
      write_out(piece);
      continue;
    }
    pending_ += piece;
    if (pending_.size() < huge_page_bytes) continue;
    write_out(pending_);
    pending_.clear();
  }
}

void PackageWriter::write_out(std::string_view piece) {
  require(!abandoned_, "the package was abandoned");
  file_.write(piece);
  file_.start_writeback();
  written_ += piece.size();
}

void write_package(const Program& program, AtomicFile& file) {
  PackageWriter writer(file);
  writer.write_weights(program);
  writer.write_rest(program);
}

}  // namespace wootz::runtime
