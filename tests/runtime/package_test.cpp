#include "runtime/package/package.hpp"

#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "base/failure.hpp"
#include "programs.hpp"
#include "runtime/package/header.hpp"
#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Bytes packaged(const Program& program) {
  const test::ScratchFolder folder;
  save_package(program, folder / "model.wootz");
  return read_file(folder / "model.wootz");
}

std::string read_error(const Bytes& file) {
  return test::error_message([&] { read_package(file); });
}

PackageHeader& header_of(const Bytes& file) { return *reinterpret_cast<PackageHeader*>(file.mutable_data()); }

template <class Action>
std::optional<Failure::Kind> failure_kind(const Action& action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.kind();
  }
  return std::nullopt;
}

TEST(Package, RunsAfterARoundTrip) {
  Context context(std::make_shared<Model>(read_package(packaged(sample_program()))));
  EXPECT_THAT(values_of(context.run(twice_sum, {rows({1, 2, 3}), rows({1, 1, 1})})[0]), ElementsAre(4, 6, 8));
  EXPECT_THAT(values_of(context.run(accumulate, {rows({0, 0, 1})})[0]), ElementsAre(2, 4, 8));
  EXPECT_THAT(test::error_message([&] { context.run(twice_sum, {rows({9, 9, 9}), rows({3, 3, 3})}); }),
              HasSubstr("model.py:12"));
  EXPECT_EQ(context.model().program().entries[twice_sum].call_structure, "{}");
  EXPECT_TRUE(context.model().program().entries[add_into].inputs[0].mutated);
}

TEST(Package, SavesWhatItLoadedAsTheSameBytes) {
  const Bytes file = packaged(sample_program());
  EXPECT_TRUE(packaged(read_package(file)).text() == file.text());
}

TEST(Package, HasTheSameBytesIfItsWeightsWereWrittenBeforeItHadCode) {
  Program program = sample_program();
  program.weights.push_back(Bytes::copy_of(std::string(huge_page_bytes + 1, 'w')));
  Program outline = program;
  outline.code[0].shared_object = {};

  const test::ScratchFolder folder;
  AtomicFile file(folder / "model.wootz");
  PackageWriter writer(file);
  writer.write_weights(outline);
  writer.write_rest(program);
  file.commit();

  const Bytes written = read_file(folder / "model.wootz");
  verify_package(written);
  EXPECT_TRUE(written.text() == packaged(program).text());
}

TEST(Package, WritesNoMoreWeightsOnceAbandoned) {
  Program program = sample_program();
  program.weights.push_back(Bytes::copy_of(std::string(huge_page_bytes, 'w')));
  const test::ScratchFolder folder;
  AtomicFile file(folder / "model.wootz");
  PackageWriter writer(file);
  writer.abandon();
  EXPECT_THAT(test::error_message([&] { writer.write_weights(program); }), HasSubstr("abandoned"));
  file.commit();
  EXPECT_EQ(read_file(folder / "model.wootz").size(), 0U);
}

TEST(Package, MapsAlignedWeightsInPlace) {
  Program program = sample_program();
  std::string large(2 * huge_page_bytes + 1, 'w');
  large.back() = 'e';
  program.weights.insert(program.weights.end(), {Bytes::copy_of(large), Bytes::copy_of("last"), Bytes()});
  const Bytes file = packaged(program);
  const std::vector<Bytes> weights = read_package(file).weights;
  ASSERT_EQ(weights.size(), program.weights.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    EXPECT_TRUE(weights[i].text() == program.weights[i].text());
    EXPECT_EQ(reinterpret_cast<uintptr_t>(weights[i].data()) % 64, 0U);
    EXPECT_TRUE(weights[i].data() > file.data() && weights[i].data() <= file.data() + file.size());
  }
}

TEST(Package, RefusesTruncationAtAnyLength) {
  const Bytes file = packaged(sample_program());
  for (size_t size = 8; size < file.size(); size += 37) {
    ASSERT_THAT(read_error(file.slice(0, size)), HasSubstr("damaged")) << size;
  }
}

TEST(Package, RefusesAnotherVersion) {
  const Bytes file = Bytes::copy_of(packaged(sample_program()).text());
  header_of(file).format_version = 99;
  EXPECT_THAT(read_error(file), HasSubstr("needs format 99"));
  EXPECT_EQ(failure_kind([&] { read_package(file); }), Failure::Kind::newer_package);
}

TEST(Package, NoticesAnyChangeToHeaderMetadataOrCode) {
  const Bytes file = Bytes::copy_of(packaged(sample_program()).text());
  const auto error_with_flip = [&](size_t offset) {
    file.mutable_data()[offset] ^= std::byte{0x10};
    const std::string message = read_error(file);
    file.mutable_data()[offset] ^= std::byte{0x10};
    return message;
  };
  for (size_t offset = 0; offset < sizeof(PackageHeader) + header_of(file).metadata_bytes; ++offset) {
    ASSERT_THAT(error_with_flip(offset), HasSubstr("package")) << offset;
  }
  const auto code = static_cast<size_t>(read_package(file).code[0].shared_object.data() - file.data());
  EXPECT_THAT(error_with_flip(code + 100), HasSubstr("code fails its checksum"));
}

TEST(Package, NamesTheDamagedPart) {
  Program program = sample_program();
  program.attachments.push_back({"vocabulary", Bytes::copy_of("a b c")});
  const Bytes file = Bytes::copy_of(packaged(program).text());
  const Program loaded = read_package(file);
  EXPECT_EQ(loaded.attachments.at(0).bytes.text(), "a b c");
  for (const auto& [part, name] :
       {std::pair(loaded.weights[0], "weight 0"), std::pair(loaded.states[0].initial, "the state"),
        std::pair(loaded.attachments[0].bytes, "the attachment 'vocabulary'")}) {
    part.mutable_data()[0] ^= std::byte{1};
    EXPECT_THAT(read_error(file), HasSubstr(name));
    part.mutable_data()[0] ^= std::byte{1};
  }
}

TEST(Package, IsVerifiedAcrossThePiecesThatThreadsRead) {
  Program program = sample_program();
  const Bytes small = packaged(program);
  const auto first_weight = static_cast<size_t>(read_package(small).weights[0].data() - small.data());
  // They end just at a piece's end, are empty there, span three pieces, and share one.
  for (const size_t size :
       {huge_page_bytes - first_weight - 128, size_t{0}, 2 * huge_page_bytes + 1, size_t{5}})
    program.weights.push_back(
        Bytes::copy_of(std::string(size, static_cast<char>('a' + program.weights.size()))));
  const std::string whole(packaged(program).text());
  ASSERT_EQ(whole.substr(huge_page_bytes - 1, 2), "ce");

  const test::ScratchFolder folder;
  for (const auto& [threads, loading] :
       {std::pair(1, Loading::copy), {3, Loading::copy}, {3, Loading::map}}) {
    const ThreadCount count(threads);
    const auto load = [&](const std::string& text) {
      return load_package(ReadOnlyFile(folder.add("m", text)), loading);
    };
    EXPECT_TRUE(load(whole).bytes.text() == whole);
    for (size_t end = huge_page_bytes; end < whole.size(); end += huge_page_bytes) {
      for (const size_t offset : {end - 1, end}) {
        std::string damaged = whole;
        damaged[offset] ^= 1;
        EXPECT_THAT(test::error_message([&] { load(damaged); }), HasSubstr("fails its checksum")) << offset;
      }
    }
  }
}

TEST(Package, IsDescribedWithoutReadingItsWeights) {
  Program program = sample_program();
  program.attachments.push_back({"vocabulary", Bytes::copy_of("a b c")});
  program.weights.push_back(Bytes::copy_of("a weight"));
  std::string text(packaged(program).text());
  const test::ScratchFolder folder;
  const auto read = [&] { return read_package_without_weights(ReadOnlyFile(folder.add("m", text))); };
  ++text[text.find("a weight")];
  EXPECT_EQ(read().weights.back().size(), 8U);
  EXPECT_EQ(read().attachments.at(0).bytes.text(), "a b c");
  ++text[text.find("a b c")];
  EXPECT_THAT(test::error_message(read), HasSubstr("the attachment 'vocabulary' fails"));
}

TEST(Package, NoticesEveryMutation) {
  const Bytes original = packaged(sample_program());
  for (uint32_t seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    std::string text(original.text());
    const size_t offset = random() % text.size();
    if (seed % 4 == 0)
      text.erase(offset, 1 + random() % 100);
    else if (seed % 4 == 1)
      text.insert(offset, 1 + random() % 100, 'x');
    else
      text[offset] = static_cast<char>(text[offset] ^ (1 + random() % 255));
    const auto kind = failure_kind([&] { read_package(Bytes::copy_of(text)); });
    const bool in_version = offset >= 8 && offset < 16;
    ASSERT_TRUE(kind == Failure::Kind::damaged_package ||
                (in_version && kind == Failure::Kind::newer_package))
        << seed;
  }
}

TEST(Package, SkipsCodeForAnUnknownTarget) {
  Program program = sample_program();
  program.code.push_back({Target::x86_64_v4, Bytes::copy_of("unknown")});
  program.code[0].target = host_family_targets().front();
  const Bytes file = Bytes::copy_of(packaged(program).text());
  const Bytes metadata = file.slice(sizeof(PackageHeader), header_of(file).metadata_bytes);
  metadata.mutable_data()[metadata.text().find("x86-64-v4") + 8] = std::byte{'9'};
  header_of(file).metadata_checksum = hash128(metadata.text());

  Program loaded = read_package(file);
  EXPECT_EQ(failure_kind([&] { Model{loaded}; }), std::nullopt);
  loaded.code.clear();
  EXPECT_EQ(failure_kind([&] { Model{loaded}; }), Failure::Kind::foreign_package);
  EXPECT_THAT(test::error_message([&] { Model{loaded}; }), HasSubstr("x86-64-v9"));
}

TEST(Package, KeepsATargetsFeaturesAndSkipsCodeWithAnUnknownOne) {
  Program program = sample_program();
  program.code[0].target = parse_target("aarch64+bf16+i8mm");
  const Bytes file = Bytes::copy_of(packaged(program).text());
  EXPECT_EQ(read_package(file).code.at(0).target, program.code[0].target);

  const Bytes metadata = file.slice(sizeof(PackageHeader), header_of(file).metadata_bytes);
  metadata.mutable_data()[metadata.text().find("+i8mm") + 2] = std::byte{'4'};
  header_of(file).metadata_checksum = hash128(metadata.text());
  EXPECT_THAT(test::error_message([&] { Model{read_package(file)}; }),
              testing::AllOf(HasSubstr("aarch64+bf16+i4mm"), HasSubstr("for a later Wootz")));
}

TEST(Package, SurvivesBadMetadataWithAGoodChecksum) {
  const Bytes original = packaged(sample_program());
  int refused = 0;
  for (size_t offset = 0; offset < header_of(original).metadata_bytes; ++offset) {
    const Bytes file = Bytes::copy_of(original.text());
    const Bytes metadata = file.slice(sizeof(PackageHeader), header_of(file).metadata_bytes);
    metadata.mutable_data()[offset] ^= std::byte{0xc4};
    header_of(file).metadata_checksum = hash128(metadata.text());
    try {
      Context context(std::make_shared<Model>(read_package(file)));
      const Array x = rows({1, 2, 3});
      context.output_shapes(twice_sum, std::vector(2, TensorView::of(x)));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, header_of(original).metadata_bytes / 2);
}

}  // namespace
}  // namespace wootz::runtime
