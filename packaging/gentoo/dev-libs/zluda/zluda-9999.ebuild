# Copyright 2026 The zluda contributors
# SPDX-License-Identifier: MIT OR Apache-2.0

EAPI=8

LLVM_COMPAT=( 22 23 )
RUST_MIN_VER="1.95.0"

inherit cargo git-r3 llvm-r2 shell-completion

DESCRIPTION="Runs unmodified CUDA programs on AMD GPUs"
HOMEPAGE="https://wiki.gentoo.org/wiki/No_homepage"

LICENSE="|| ( MIT Apache-2.0 )"
# The crates that it contains.
LICENSE+=" Apache-2.0 BSD ISC MIT"
SLOT="0"
# The tests download NVIDIA's compilers.
RESTRICT="test"

DEPEND="$(llvm_gen_dep 'llvm-core/llvm:${LLVM_SLOT}=[llvm_targets_AMDGPU]')"
# HIP is opened at run time, so the build does without it.
RDEPEND="
	${DEPEND}
	>=dev-util/hip-6
	<dev-util/hip-8
	dev-libs/rccl
	sci-libs/miopen
	sci-libs/rocBLAS
	sci-libs/rocFFT
	sci-libs/rocRAND
	sci-libs/rocSOLVER
	sci-libs/rocSPARSE
	x11-libs/libdrm[video_cards_amdgpu]
"
# GNU ld cannot add the symbol versions that the software GPU needs.
BDEPEND="$(llvm_gen_dep 'llvm-core/lld:${LLVM_SLOT}')"

DOCS=( README.md CHANGELOG.md docs/. )
QA_FLAGS_IGNORED="opt/zluda/.*"

pkg_setup() {
	llvm-r2_pkg_setup
	rust_pkg_setup
}

src_unpack() {
	[[ -n ${EGIT_REPO_URI} ]] || die "Set EGIT_REPO_URI to zluda's repository: see docs/packaging.md"
	git-r3_src_unpack
	cargo_live_src_unpack
}

zluda_xtask() {
	local -x ZLUDA_DEV_LLVM=${LLVM_SLOT} "LLVM_SYS_${LLVM_SLOT}1_PREFIX=$(get_llvm_prefix)"
	cargo_env "${CARGO}" xtask "$@" || die "cargo xtask $* failed"
}

src_compile() {
	zluda_xtask --release
}

src_install() {
	zluda_xtask install --prefix "${EPREFIX}/opt/zluda" --destdir "${D}"
	dosym -r /opt/zluda/zluda /usr/bin/zluda

	local shell
	for shell in bash fish zsh; do
		"${ED}/opt/zluda/zluda" completions "${shell}" > "${T}/zluda.${shell}" || die
	done
	newbashcomp "${T}/zluda.bash" zluda
	dofishcomp "${T}/zluda.fish"
	newzshcomp "${T}/zluda.zsh" _zluda
	einstalldocs
}

pkg_postinst() {
	elog "Check the machine with 'zluda doctor', and start programs with 'zluda run -- PROGRAM'."
}
