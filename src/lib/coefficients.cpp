// Written by tools/derive_coefficients.py.
#include "lib/coefficients.h"

namespace raddle::lib {

const Coefficients& f32_coefficients() {
  static const Coefficients table{
      // Error 2^-26.1.
      .exp = {0x1.fffffep-2, 0x1.5554aap-3, 0x1.55568p-5, 0x1.122dp-7, 0x1.6beb4p-10},
      // Error 2^-27.9.
      .log = {-0x1.fffff8p-2, 0x1.55555p-2, -0x1.000426p-2, 0x1.99a3f4p-3, -0x1.54276ep-3, 0x1.22719ap-3,
              -0x1.0f375ap-3, 0x1.08486p-3, -0x1.383048p-4},
      // Error 2^-30.2.
      .atanh = {0x1.55557ap-2, 0x1.995edp-3, 0x1.31e0dap-3},
      // Error 2^-29.8.
      .atanh_tail = {0x1.999ap-3, 0x1.24529ap-3, 0x1.df9cbcp-4},
      // Error 2^-27.9.
      .sin = {-0x1.555544p-3, 0x1.1106d4p-7, -0x1.9920c4p-13},
      // Error 2^-34.0.
      .cos = {-0x1p-1, 0x1.55553cp-5, -0x1.6c07ecp-10, 0x1.9910fep-16},
      // Error 2^-27.2.
      .wide_sin = {-0x1.55554ap-3, 0x1.110ebp-7, -0x1.9f6908p-13, 0x1.5d56bap-19},
      // Error 2^-31.8.
      .wide_cos = {-0x1p-1, 0x1.555546p-5, -0x1.6c134cp-10, 0x1.9f68bp-16, -0x1.17b08ep-22},
      // Error 2^-29.3.
      .tan = {0x1.555562p-2, 0x1.110d02p-3, 0x1.baf538p-5, 0x1.5ba3ecp-6, 0x1.689cc6p-7, -0x1.0ed8ccp-13, 0x1.25ffcp-8},
      // Error 2^-27.6.
      .asin = {0x1.5555c8p-3, 0x1.3301e4p-4, 0x1.747e42p-5, 0x1.8c288p-6, 0x1.596cfp-5},
      // Error 2^-25.8.
      .atan = {-0x1.5554dcp-2, 0x1.9978f4p-3, -0x1.230ae2p-3, 0x1.b4e154p-4, -0x1.355708p-4, 0x1.61fe8ap-5,
               -0x1.0c2cdep-6, 0x1.7ed3acp-9},
      // Error 2^-27.8.
      .tanh = {-0x1.555532p-2, 0x1.110726p-3, -0x1.b83c5ap-5, 0x1.5226ap-6, -0x1.75e1e8p-8},
      // Error 2^-29.7.
      .erf = {0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2d2p-4, -0x1.b7fbb4p-6, 0x1.5419f6p-8, -0x1.a485f2p-11,
              0x1.4ae4e8p-14},
      // Error 2^-25.9.
      .log_erfc = {-0x1.d97fcp+0, -0x1.51c964p+1, -0x1.afbb72p-1, -0x1.501578p-5, 0x1.27c30ap-7, -0x1.2d917ap-10},
      .ln2 = {0x1.62e4p-1, 0x1.7f7d1cp-20},
      .third = {0x1.555556p-2, -0x1.555556p-27},
      .half_pi = {0x1.921fb6p+0, -0x1.777a5cp-25, -0x1.ee59dap-50},
      .two_over_pi = {0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab},
  };
  return table;
}

const Coefficients& f64_coefficients() {
  static const Coefficients table{
      // Error 2^-55.5.
      .exp = {0x1.0000000000005p-1, 0x1.5555555555537p-3, 0x1.5555555551e97p-5, 0x1.11111111199eap-7,
              0x1.6c16c17ffedcbp-10, 0x1.a01a01728223p-13, 0x1.a019a3d2b13a6p-16, 0x1.71de8b0c8eecap-19,
              0x1.28a59f98b4046p-22, 0x1.ae6bf351a2e5cp-26},
      // Error 2^-59.5.
      .atanh = {0x1.5555555555592p-2, 0x1.999999997feedp-3, 0x1.24924941e098fp-3, 0x1.c71c521666bc2p-4,
                0x1.74663c4eeff84p-4, 0x1.39a1fc080d0abp-4, 0x1.2f02e19732227p-4},
      // Error 2^-56.3.
      .atanh_tail = {0x1.9999999999b3p-3, 0x1.2492492457dacp-3, 0x1.c71c722d5eb3bp-4, 0x1.745ce9e62987ep-4,
                     0x1.3b1eeb836ee4ep-4, 0x1.0f7ff6660b444p-4, 0x1.0e4231fa8a316p-4},
      // Error 2^-57.7.
      .sin = {-0x1.5555555555547p-3, 0x1.111111110f529p-7, -0x1.a01a019ba67e2p-13, 0x1.71de351a0f164p-19,
              -0x1.ae5e1c5330cefp-26, 0x1.5d7d6bd16e0ccp-33},
      // Error 2^-64.5.
      .cos = {-0x1p-1, 0x1.5555555555538p-5, -0x1.6c16c16c13a66p-10, 0x1.a01a019b0cca3p-16, -0x1.27e4f7126fa1cp-22,
              0x1.1ee95ad1f5b4fp-29, -0x1.8f6b7ec2936dap-37},
      // Error 2^-61.4.
      .wide_sin = {-0x1.5555555555555p-3, 0x1.11111111110b5p-7, -0x1.a01a01a013d7cp-13, 0x1.71de3a52394bdp-19,
                   -0x1.ae6454a6d8b34p-26, 0x1.6123c1dc25cf4p-33, -0x1.ae40aa51e476ap-41, 0x1.87e6dbec2b45ap-49},
      // Error 2^-57.5.
      .wide_cos = {-0x1.ffffffffffffcp-2, 0x1.55555555553d9p-5, -0x1.6c16c16c09aaap-10, 0x1.a01a019921191p-16,
                   -0x1.27e4f96965d14p-22, 0x1.1eecda267e4ddp-29, -0x1.934f18634d27dp-37, 0x1.9ef51e09324b4p-45},
      // Error 2^-55.7.
      .tan = {0x1.55555555554cbp-2, 0x1.111111111abbap-3, 0x1.ba1ba1b28839dp-5, 0x1.664f4a01fc7d5p-6,
              0x1.226e08981c58cp-7, 0x1.d6da9083773bep-9, 0x1.7d4af64529112p-10, 0x1.388350b47e3fap-11,
              0x1.cc310211fa9cap-13, 0x1.2aef66b897014p-13, -0x1.23feee82789f1p-15, 0x1.976f924938a3cp-14,
              -0x1.9b08eee37f26p-15, 0x1.6e8d7526b5dd8p-16},
      // Error 2^-55.9.
      .asin = {0x1.555555555539p-3, 0x1.333333336e7cdp-4, 0x1.6db6db427c427p-5, 0x1.f1c72c388338bp-6,
               0x1.6e89f44887588p-6, 0x1.1c6be147b2a7p-6, 0x1.c6fdc70c45311p-7, 0x1.8ec2e351ad2b7p-7,
               0x1.abcff35b561ep-8, 0x1.3ff467f1f8fep-6, -0x1.09d2f00352e05p-6, 0x1.056d660dae974p-5},
      // Error 2^-55.0.
      .atan = {-0x1.555555555544cp-2, 0x1.99999999840b6p-3, -0x1.2492491fa13ccp-3, 0x1.c71c709df81c1p-4,
               -0x1.745d022f60f65p-4, 0x1.3b12b2db4947cp-4, -0x1.11089cb3c38e4p-4, 0x1.e178149a4b53p-5,
               -0x1.ad32b22a6a88ap-5, 0x1.7ee3e32e1bf85p-5, -0x1.4f45009c1d7bbp-5, 0x1.1715b0184625dp-5,
               -0x1.a726593ee59e6p-6, 0x1.162c0bb440ea9p-6, -0x1.2cf74a6c90e86p-7, 0x1.f96cd05a1a8ecp-9,
               -0x1.312a7d700b20fp-10, 0x1.d3bbdebb86d7ep-13, -0x1.53e6bbcb562d9p-16},
      // Error 2^-56.4.
      .tanh = {-0x1.55555555554ffp-2, 0x1.111111110accep-3, -0x1.ba1ba1b50654cp-5, 0x1.664f477add039p-6,
               -0x1.226e162c36bb6p-7, 0x1.d6cf2816deap-9, -0x1.7d68a381fc473p-10, 0x1.336614f3e8a01p-11,
               -0x1.df5589f5dfefbp-13, 0x1.439145754bf5bp-14, -0x1.0da76ccbac164p-16},
      // Error 2^-57.0.
      .erf = {0x1.06eba8214db68p-3, -0x1.812746b0379c2p-2, 0x1.ce2f21a041016p-4, -0x1.b82ce3120627dp-6,
              0x1.565bccfa9a214p-8, -0x1.c02db072e8c99p-11, 0x1.f9a2bf7322fb8p-14, -0x1.f4ca948fc352dp-17,
              0x1.b9827ad652abfp-20, -0x1.5c16e1ff37386p-23, 0x1.d7848f21f8f3ap-27, -0x1.acdff456e7a5ap-31},
      // Error 2^-53.2.
      .log_erfc = {-0x1.d97fbf27aa2a1p+0, -0x1.51c9b0006c1ecp+1, -0x1.afabc11a2ebbfp-1, -0x1.5477f0936c265p-5,
                   0x1.48c9d247c1621p-7, -0x1.033f38584c2e2p-9, 0x1.f1a736df2c9b2p-13, 0x1.b9fdb4863040ep-16,
                   -0x1.c9eefe3781d44p-16, 0x1.491048eb4ccf4p-17, -0x1.30afa786e49adp-19, 0x1.49e2079476ce6p-22,
                   0x1.969e7f1043fbfp-29, -0x1.a3b74d21af2fdp-27, 0x1.880e4a08faa22p-29, -0x1.5f6ca09370d2ep-32,
                   0x1.08c5da4b67f5p-36},
      .ln2 = {0x1.62e42fefa38p-1, 0x1.ef35793c7673p-45},
      .third = {0x1.5555555555555p-2, 0x1.5555555555555p-56},
      .half_pi = {0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110},
      .two_over_pi = {0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
                      0xb7246e3a424dd2e0, 0x6492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
                      0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f,
                      0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
                      0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab},
  };
  return table;
}

}  // namespace raddle::lib
