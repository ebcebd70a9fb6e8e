#include "formats/npy/npy.hpp"

#include <gmock/gmock.h>

#include <random>

#include "support/error_message.hpp"
#include "support/scratch_folder.hpp"

namespace wootz::npy {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string npy(const std::string& header, const std::string& elements, char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return "\x93NUMPY"s + version + '\0' + length + header + elements;
}

std::string header(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }  \n";
}

std::string error_of(const std::string& file) {
  return test::error_message([&] { parse_npy(Bytes::copy_of(file)); });
}

TEST(Npy, ReadsBigEndianFortranOrderInEveryVersion) {
  for (const char version : {'\1', '\2', '\3'}) {
    const std::string file = npy(header("'>i2'", "(2, 3)", "True"), "\0\1\0\4\0\2\0\5\0\3\1\0"s, version);
    const Array array = parse_npy(Bytes::copy_of(file)).array;
    EXPECT_THAT(array.shape, ElementsAre(2, 3));
    EXPECT_THAT(array.elements<int16_t>(), ElementsAre(1, 2, 3, 4, 5, 256));
  }
}

TEST(Npy, MakesEveryTruthOne) {
  EXPECT_THAT(parse_npy(Bytes::copy_of(npy(header("'|b1'", "(2,)"), "\0\7"s))).array.elements<uint8_t>(),
              ElementsAre(0, 1));
}

TEST(Npy, ReadsWhatItWrites) {
  using Extents = std::vector<int64_t>;
  std::mt19937 random(7);
  const test::ScratchFolder folder;
  for (const DType dtype : all_dtypes) {
    for (const Extents& shape : {Extents{}, Extents{5}, Extents{2, 0, 3}, Extents{3, 1, 4}}) {
      const Array array = Array::allocate(dtype, shape);
      for (size_t i = 0; i < array.bytes.size(); ++i)
        array.bytes.mutable_data()[i] =
            static_cast<std::byte>(random() % (dtype == DType::boolean ? 2 : 256));
      AtomicFile file(folder / "a.npy");
      write_npy(array, file);
      file.commit();
      const Array read = parse_npy(read_file(folder / "a.npy")).array;
      EXPECT_EQ(read.shape, shape);
      EXPECT_EQ(read.dtype, dtype == DType::bf16 ? DType::f32 : dtype);
      EXPECT_TRUE(dtype == DType::bf16 || read.bytes.text() == array.bytes.text());
    }
  }
}

TEST(Npy, SaysWhatIsWrong) {
  EXPECT_THAT(error_of("1,2,3"), HasSubstr("numpy.save"));
  EXPECT_THAT(error_of(npy(header("'<f4'", "()"), "", 4)), HasSubstr("version 4"));
  EXPECT_THAT(error_of(npy(header("'|O'", "(1,)"), "pickle")), HasSubstr("dtype is '|O'"));
  EXPECT_THAT(error_of(npy(header("[('a', '<f4')]", "(1,)"), "1234")), HasSubstr("records"));
  EXPECT_THAT(error_of(npy(header("'<f4'", "(2,)"), "1234")),
              HasSubstr("needs 8 bytes of data, but it has 4"));
  EXPECT_THAT(error_of(npy(header("'<f4'", "(-1,)"), "")), HasSubstr("malformed"));
  EXPECT_THAT(error_of(npy(header("'<f4'", "(4294967296, 4294967296)"), "")), HasSubstr("too large"));
  EXPECT_THAT(error_of(npy("{'descr': '<f4'}", "1234")), HasSubstr("malformed"));
  std::string ones;
  for (int axis = 0; axis < 65; ++axis) ones += "1,";
  EXPECT_THAT(error_of(npy(header("'<f4'", "(" + ones + ")"), "1234")), HasSubstr("at most 64 axes"));
}

TEST(Npy, GivesAnArrayOrAnErrorForAnyDamage) {
  const std::string good = npy(header("'<i2'", "(2, 3)", "True"), std::string(12, 'x'));
  for (size_t size = 0; size < good.size(); ++size)
    ASSERT_NE(error_of(good.substr(0, size)), "(no error)") << size;

  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string file = good;
    file[random() % file.size()] = static_cast<char>(random());
    if (error_of(file) != "(no error)") continue;
    ASSERT_EQ(parse_npy(Bytes::copy_of(file)).array.bytes.size(), 12U) << trial;
  }
}

}  // namespace
}  // namespace wootz::npy
