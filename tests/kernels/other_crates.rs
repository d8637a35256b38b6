//! Functions, methods, operators, structs and kernels that another crate defines.

use strideq_tests::{Complex, Csr, row_times as imported_row_times, scale_all};

use crate::launching::for_each;
use crate::support::*;

#[kernel]
fn multiply(item: Item<1>, matrix: Csr<f32>, x: View<Complex<f32>, 1>, y: &mut Complex<f32>) {
    let [row] = item.id();
    y.scale(10.0);
    *y = *y + imported_row_times(&matrix, row, x) + strideq_tests::row_times::<f32>(&matrix, 0, x);
}

#[test]
fn device_code_crosses_crates() -> Result<()> {
    let queue = queue();
    let (starts, values) = (array(&queue, &[0, 1, 1, 3]), array(&queue, &[2.0, 3.0, 4.0]));
    let matrix = |columns| Csr::bundle(&starts, &array(&queue, columns), &values);
    let x = array(&queue, &[Complex::new(1.0, 0.0), Complex::new(0.0, 1.0)]);
    let y = Array::full(&queue, [3], Complex::new(1.0, -1.0))?;
    for_each(&queue, multiply(matrix(&[1, 0, 1]), &x, &y))?;
    for_each(&queue, scale_all(0.5, &y))?;
    assert_eq!(y.to_vec()?, [(5.0, -3.0), (5.0, -4.0), (6.5, -2.0)].map(|(re, im)| Complex::new(re, im)));

    let outcome = for_each(&queue, multiply(matrix(&[1, 0, 2]), &x, &y))?.wait();
    refused(outcome, ErrorKind::Fault, &["kernel `multiply`", "index 2", "library.rs:"]);
    let flat = Csr::bundle(&starts, &starts.reshape([2, 2])?, &values);
    refused(for_each(&queue, multiply(flat, &x, &y)), ErrorKind::Shape, &["`matrix.columns`", "rank 1"]);
    Ok(())
}
