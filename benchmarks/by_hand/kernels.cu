#define KERNEL extern "C" __global__ void
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
KERNEL triad(int n, float4* a, const float4* b, const float4* c) {
  float4 p = b[ID], q = c[ID];
  a[ID] = make_float4(p.x + 3 * q.x, p.y + 3 * q.y, p.z + 3 * q.z, p.w + 3 * q.w);
}
KERNEL dot(int n, const float4* x, const float4* y, float* total) {
  float s = 0;
  for (int i = ID; i < n / 4; i += gridDim.x * blockDim.x) { float4 p = x[i], q = y[i]; s += p.x * q.x + p.y * q.y + p.z * q.z + p.w * q.w; }
  for (int d = 16; d; d /= 2) s += __shfl_down_sync(~0u, s, d);
  if (threadIdx.x % 32 == 0) atomicAdd(total, s);
}
KERNEL stencil(int, const float* __restrict__ u, float* __restrict__ v) {
  const int n = 8192, j = ID % n, top = ID / n * 4;
  #pragma unroll
  for (int i = top; i < top + 4; ++i)
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1) v[i * n + j] = 0.25f * (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1]);
}
KERNEL nbody(int n, const float3* p, float3* acc) {
  __shared__ float4 tile[256];
  float3 me = p[ID], a = {0, 0, 0};
  for (int base = 0; base < n; base += 256) {
    float3 o = p[base + threadIdx.x];
    tile[threadIdx.x] = make_float4(o.x, o.y, o.z, 0);
    __syncthreads();
    #pragma unroll 16
    for (int j = 0; j < 256; ++j) {
      float dx = tile[j].x - me.x, dy = tile[j].y - me.y, dz = tile[j].z - me.z;
      float inv = rsqrtf(dx * dx + dy * dy + dz * dz + 1e-3f), s = inv * inv * inv;
      a.x += dx * s; a.y += dy * s; a.z += dz * s;
    }
    __syncthreads();
  }
  acc[ID] = a;
}
KERNEL mandelbrot(int, int* image) {
  const int n = 8192;
  float cx = ID / n * (3.f / n) - 2, cy = ID % n * (3.f / n) - 1.5f, x = 0, y = 0;
  int k = 0;
  for (; k < 256 && x * x + y * y < 4; ++k) { float t = x * x - y * y + cx; y = 2 * x * y + cy; x = t; }
  image[ID] = k;
}
__device__ float cdf(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float tail = 0.39894228f * expf(-0.5f * d * d) * k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  return d > 0 ? 1 - tail : tail;
}
__device__ float call(float s, float x, float t) {
  float spread = 0.3f * sqrtf(t), d1 = (logf(s / x) + 0.065f * t) / spread;
  return s * cdf(d1) - x * expf(-0.02f * t) * cdf(d1 - spread);
}
KERNEL black_scholes(int n, const float4* s, const float4* x, const float4* t, float4* out) {
  float4 a = s[ID], b = x[ID], c = t[ID];
  out[ID] = make_float4(call(a.x, b.x, c.x), call(a.y, b.y, c.y), call(a.z, b.z, c.z), call(a.w, b.w, c.w));
}
KERNEL raymarch(int, float* depth) {
  const int n = 4096;
  float rx = float(ID / n) / n - 0.5f, ry = float(ID % n) / n - 0.5f, rz = rsqrtf(rx * rx + ry * ry + 1), t = 0;
  rx *= rz; ry *= rz;
  for (int k = 0; k < 64; ++k) {
    float x = 0.2f + t * rx, y = 0.3f + t * ry, z = t * rz;
    float cx = x - 2 * floorf(x * 0.5f) - 1, cy = y - 2 * floorf(y * 0.5f) - 1, cz = z - 2 * floorf(z * 0.5f) - 1;
    float d = fminf(sqrtf(cx * cx + cy * cy + cz * cz) - 0.45f, y + 1.5f + 0.1f * sinf(3 * x) * cosf(2 * z));
    if (d < 1e-3f || t > 20) break;
    t += d;
  }
  depth[ID] = t;
}
KERNEL lattice_boltzmann(int, const float* __restrict__ f, float* __restrict__ g) {
  const int n = 4096, i = ID / n, j = ID % n;
  const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  __shared__ float out[256 * 9];
  float cell[9], rho = 0, ux = 0, uy = 0;
  bool inside = i > 0 && i < n - 1 && j > 0 && j < n - 1;
  #pragma unroll
  for (int k = 0; k < 9; ++k) { cell[k] = inside ? f[((i - ex[k]) * n + j - ey[k]) * 9 + k] : 1; rho += cell[k]; ux += ex[k] * cell[k]; uy += ey[k] * cell[k]; }
  ux /= rho; uy /= rho;
  #pragma unroll
  for (int k = 0; k < 9; ++k) {
    float eu = ux * ex[k] + uy * ey[k], w = k == 0 ? 4.f / 9 : k < 5 ? 1.f / 9 : 1.f / 36;
    out[threadIdx.x * 9 + k] = inside ? cell[k] + 1.2f * (w * rho * (1 + 3 * eu + 4.5f * eu * eu - 1.5f * (ux * ux + uy * uy)) - cell[k]) : 0;
  }
  __syncthreads();
  for (int k = 0; k < 9; ++k) g[blockIdx.x * 256 * 9 + k * 256 + threadIdx.x] = out[k * 256 + threadIdx.x];
}
KERNEL histogram(int n, const float4* samples, int* bins) {
  __shared__ int local[256];
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = ID; i < n / 4; i += gridDim.x * blockDim.x) {
    float4 s = samples[i];
    atomicAdd(&local[min(int(s.x * 256), 255)], 1); atomicAdd(&local[min(int(s.y * 256), 255)], 1);
    atomicAdd(&local[min(int(s.z * 256), 255)], 1); atomicAdd(&local[min(int(s.w * 256), 255)], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], local[threadIdx.x]);
}
