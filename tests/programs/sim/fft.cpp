// rocFFT's transforms against sums on the CPU.
#include "check.h"

#include <rocfft/rocfft.h>

#include <complex>
#include <limits>

// A forward transform of `batch` arrays of noise, each of `height` rows of `width` numbers.
template <typename T> struct Transform {
  using Complex = std::complex<T>;
  size_t width, height, batch;
  std::vector<Complex> input;
  Buffer<Complex> in, out;
  rocfft_plan plan;

  Transform(size_t width, size_t height, size_t batch)
      : width(width), height(height), batch(batch),
        input(tabulate(width * height * batch,
                       [](size_t i) { return Complex(noise(i), noise(~i)); })),
        in(input), out(input.size()) {
    size_t lengths[] = {width, height};
    OK(rocfft_plan_create(&plan, rocfft_placement_notinplace, rocfft_transform_type_complex_forward,
                          sizeof(T) == 4 ? rocfft_precision_single : rocfft_precision_double,
                          height > 1 ? 2 : 1, lengths, batch, nullptr));
  }

  void run() { OK(rocfft_execute(plan, (void **)&in.data, (void **)&out.data, nullptr)); }

  // Checks about 500 results, spread over all of them.
  void check() {
    auto results = out.read();
    size_t size = width * height;
    double tolerance = 30 * std::numeric_limits<T>::epsilon() * std::sqrt(size);
    for (size_t i = 0; i < results.size(); i += results.size() / 500 | 1) {
      std::complex<long double> sum;
      for (size_t j = 0; j < size; j++) {
        long double turns = (long double)(i % width * (j % width) % width) / width +
                            (long double)(i % size / width * (j / width) % height) / height;
        sum += std::complex<long double>(input[i / size * size + j]) *
               std::polar(1.0L, -2 * M_PIl * turns);
      }
      REQUIRE_NEAR(results[i].real(), sum.real(), tolerance);
      REQUIRE_NEAR(results[i].imag(), sum.imag(), tolerance);
    }
  }
};

template <typename T> static void verify(size_t width, size_t height, size_t batch) {
  Transform<T> transform(width, height, batch);
  transform.run();
  transform.check();
}

static void power_of_two() { verify<float>(1024, 1, 3); }
static void mixed_radix() { verify<double>(210, 1, 5); }
static void prime() { verify<float>(127, 1, 2); }
static void two_dimensions() { verify<double>(64, 48, 1); }
static void several_passes() { verify<float>(16384, 1, 1); }

static void benchmark() {
  Transform<float> transform(1024, 1, 4096);
  measure([&] { transform.run(); });
  transform.check();
}

int main(int argc, char **argv) {
  OK(rocfft_setup());
  return run_cases(argc, argv,
                   {CASE(power_of_two), CASE(mixed_radix), CASE(prime), CASE(two_dimensions),
                    CASE(several_passes), CASE(benchmark)});
}
