//! NVIDIA's run-time compiler.
//!
//! It is opened here and not by cudarc, which takes no path and misses `libnvrtc.so.13`.

use std::env;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

use libloading::Library;

use crate::{Error, ErrorKind, Result, ensure, error};

const OVERRIDE: &str = "STRIDEQ_NVRTC";

const NAMES: &[&str] = if cfg!(windows) {
    &["nvrtc64_130_0.dll", "nvrtc64_120_0.dll"]
} else {
    &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so"]
};

type Program = *mut c_void;
type Strings = *const *const c_char;

/// The pair of functions that give the size and the bytes of one of a program's results.
struct Output(
    unsafe extern "C" fn(Program, *mut usize) -> c_int,
    unsafe extern "C" fn(Program, *mut u8) -> c_int,
);

/// The compiler, which needs no GPU.
pub struct Nvrtc {
    create:
        unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    log: Output,
    cubin: Output,
    ptx: Output,
    version: [c_int; 2],
    architectures: Vec<c_int>,
    _library: Library,
    _builtins: Option<Library>,
}

impl Nvrtc {
    /// Opens the file or folder that `STRIDEQ_NVRTC` names; without it, the system's or the toolkit's.
    ///
    /// It must be no newer than the driver's major version, and old enough to know the card's architecture.
    pub fn load(driver_major: i32, architecture: u32) -> Result<Self> {
        let inside = |folder: PathBuf| NAMES.iter().map(move |name| folder.join(name));
        let chosen = env::var_os(OVERRIDE).filter(|path| !path.is_empty()).map(PathBuf::from);
        let candidates: Vec<PathBuf> = match &chosen {
            Some(folder) if folder.is_dir() => inside(folder.clone()).collect(),
            Some(file) => vec![file.clone()],
            None => {
                let toolkits = ["CUDA_HOME", "CUDA_PATH"]
                    .into_iter()
                    .filter_map(env::var_os)
                    .chain(["/usr/local/cuda".into()]);
                let folders = toolkits
                    .flat_map(|root| ["lib64", "bin", "bin/x64"].map(|sub| Path::new(&root).join(sub)));
                [PathBuf::new()].into_iter().chain(folders).flat_map(inside).collect()
            }
        };
        let mut unfit = None;
        for nvrtc in candidates.iter().filter_map(|path| Self::open(path).ok()) {
            if nvrtc.version[0] <= driver_major
                && nvrtc.architectures.iter().any(|known| *known <= architecture as c_int)
            {
                return Ok(nvrtc);
            }
            unfit = Some(nvrtc.version());
        }
        let problem = match (unfit, chosen) {
            (Some(version), _) => format!(
                "NVRTC {version} is too new for a CUDA {driver_major} driver with an sm_{architecture} card"
            ),
            (None, Some(path)) => format!("no NVRTC library loads from {}", path.display()),
            (None, None) => "NVRTC was not found".to_owned(),
        };
        let (major, wheel) = if driver_major >= 13 && architecture >= 75 {
            (13, "nvidia-cuda-nvrtc")
        } else {
            (12, "nvidia-cuda-nvrtc-cu12")
        };
        Err(error!(
            NoDevice,
            "{problem}: install the CUDA {major} toolkit, or `pip install {wheel}` and set {OVERRIDE} to its library"
        ))
    }

    fn open(path: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the library is NVRTC, the types are those of its header, and it outlives the pointers.
        unsafe {
            let library = Library::new(path)?;
            let (mut major, mut minor, mut count) = (0, 0, 0);
            library.get::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
                &raw mut major,
                &raw mut minor,
            );
            let fill = |name| library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(name);
            fill("nvrtcGetNumSupportedArchs")?(&raw mut count);
            let mut architectures = vec![0; count.max(0) as usize];
            fill("nvrtcGetSupportedArchs")?(architectures.as_mut_ptr());
            // NVRTC opens this by its bare name, which finds it outside the search path only if it is open already.
            let builtins = if cfg!(windows) {
                format!("nvrtc-builtins64_{major}{minor}.dll")
            } else {
                format!("libnvrtc-builtins.so.{major}.{minor}")
            };
            Ok(Self {
                create: *library.get("nvrtcCreateProgram")?,
                compile: *library.get("nvrtcCompileProgram")?,
                destroy: *library.get("nvrtcDestroyProgram")?,
                describe: *library.get("nvrtcGetErrorString")?,
                log: Output(*library.get("nvrtcGetProgramLogSize")?, *library.get("nvrtcGetProgramLog")?),
                cubin: Output(*library.get("nvrtcGetCUBINSize")?, *library.get("nvrtcGetCUBIN")?),
                ptx: Output(*library.get("nvrtcGetPTXSize")?, *library.get("nvrtcGetPTX")?),
                version: [major, minor],
                architectures,
                _builtins: Library::new(path.with_file_name(builtins)).ok(),
                _library: library,
            })
        }
    }

    pub(super) fn version(&self) -> String {
        format!("{}.{}", self.version[0], self.version[1])
    }

    fn knows(&self, architecture: u32) -> bool {
        self.architectures.contains(&(architecture as c_int))
    }

    /// A card that is newer than the compiler gets PTX for the newest that it knows.
    pub(super) fn options(&self, architecture: u32) -> [String; 2] {
        let older = self.architectures.iter().filter(|known| **known < architecture as c_int).max();
        let target = match older {
            Some(older) if !self.knows(architecture) => format!("compute_{older}"),
            _ => format!("sm_{architecture}"),
        };
        [format!("--gpu-architecture={target}"), "--fmad=false".to_owned()]
    }

    /// A cubin for a compute capability such as 90, or PTX if this compiler predates it.
    pub fn compile(&self, source: &str, architecture: u32) -> Result<Vec<u8>> {
        let to_c = |text: &str| CString::new(text).map_err(|cause| Error::new(ErrorKind::Build, cause));
        let options =
            self.options(architecture).iter().map(|option| to_c(option)).collect::<Result<Vec<_>>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let (source, mut program) = (to_c(source)?, null_mut());
        // SAFETY: the strings outlive the calls, and the program is used only between its making and its end.
        unsafe {
            self.check((self.create)(
                &raw mut program,
                source.as_ptr(),
                c"strideq.cu".as_ptr(),
                0,
                null(),
                null(),
            ))?;
            let binary = match self.check((self.compile)(program, options.len() as c_int, options.as_ptr())) {
                Ok(()) => self.read(program, if self.knows(architecture) { &self.cubin } else { &self.ptx }),
                Err(error) => {
                    let log = self.read(program, &self.log).unwrap_or_default();
                    Err(error!(
                        Build,
                        "{error} for sm_{architecture}:\n{}",
                        String::from_utf8_lossy(&log).trim_end_matches('\0')
                    ))
                }
            };
            (self.destroy)(&raw mut program);
            binary
        }
    }

    /// # Safety
    ///
    /// `program` must be live.
    unsafe fn read(&self, program: Program, Output(size, bytes): &Output) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the buffer has the size that NVRTC asks for.
        unsafe {
            self.check(size(program, &raw mut len))?;
            let mut output = vec![0; len];
            self.check(bytes(program, output.as_mut_ptr()))?;
            Ok(output)
        }
    }

    fn check(&self, code: c_int) -> Result<()> {
        // SAFETY: NVRTC gives a static C string for any code.
        let text = || unsafe { CStr::from_ptr((self.describe)(code)) }.to_string_lossy();
        ensure!(code == 0, Build, "NVRTC {} failed with {}", self.version(), text());
        Ok(())
    }
}
