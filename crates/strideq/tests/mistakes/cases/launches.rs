//- an array of another type for an own element
#[kernel]
fn k(_x: &f32) {}
fn launch(queue: &Queue, x: &Array<i32>) {
    queue.for_each(k(x)).unwrap(); //~ Array<i32> | f32
}

//- an array of another type for a view
#[kernel]
fn k(_x: View<f32, 1>) {}
fn launch(queue: &Queue, x: &Array<i32>) {
    queue.parallel_for(1, k(x)).unwrap(); //~ Array<i32>` cannot be passed | View<f32, 1>
}

//- a vector for a view
#[kernel]
fn k(_x: View<f32, 1>) {}
fn launch(queue: &Queue, x: &Vec<f32>) {
    queue.parallel_for(1, k(x)).unwrap(); //~ `&Vec<f32>` cannot be passed
}

//- a scalar of another type
#[kernel]
fn k(_n: u32) {}
fn launch(queue: &Queue) {
    queue.parallel_for(1, k(0.5)).unwrap(); //~ expected `u32`
}

//- a missing argument
#[kernel]
fn k(_item: Item<1>, _n: u32) {}
fn launch(queue: &Queue) {
    queue.parallel_for(1, k()).unwrap(); //~ takes 1 argument
}

//- a range of another rank
#[kernel]
fn k(_item: Item<2>) {}
fn launch(queue: &Queue) {
    queue.parallel_for([8], k()).unwrap(); //~ not a range for a kernel that takes | Item<2>
}

//- an unchecked kernel outside of `unsafe`
#[kernel(unchecked)]
unsafe fn k() {}
fn launch(queue: &Queue) {
    queue.parallel_for(1, k()).unwrap(); //~ unsafe function `k`
}

//- a kernel that is never launched
#[kernel]
fn k() {}
#[deny(unused_must_use)]
fn launch() {
    k(); //~ does nothing until
}
