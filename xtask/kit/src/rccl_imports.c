// What Debian's RCCL imports from newer releases of glibc and libgcc than the host may have.
#include <arpa/inet.h>
#include <stdint.h>

const char *__inet_ntop_chk(int family, const void *address, char *text, socklen_t size) {
    return inet_ntop(family, address, text, size);
}

int __inet_pton_chk(int family, const char *text, void *address) {
    return inet_pton(family, text, address);
}

// Rounds to the nearest bfloat16, which is returned in the low half of a float's register.
float __truncsfbf2(float value) {
    union { float value; uint32_t bits; } it = {value};
    it.bits = value != value ? 0x7fc0 : (it.bits + 0x7fff + (it.bits >> 16 & 1)) >> 16;
    return it.value;
}
