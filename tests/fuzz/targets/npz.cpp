// The input is a .npz file, whose arrays go to inputs of every dtype.

#include "formats/npy/npz.hpp"

#include "base/error.hpp"
#include "formats/npy/conversion.hpp"
#include "fuzz/target.hpp"

void wootz::fuzz::read_input(const Bytes& input) {
  require(npy::Npz::is_one(input), "it is not a zip archive");
  const npy::Npz archive(input);
  for (const std::string& name : archive.names()) {
    const Array array = archive.read(name, 1000).array;
    for (const DType dtype : all_dtypes) {
      try {
        expect(npy::converted(array, dtype).element_count() == array.element_count(), "elements were lost");
      } catch (const Error&) {
        expect(dtype != array.dtype, "an array does not fit its own dtype");
      }
    }
  }
}
