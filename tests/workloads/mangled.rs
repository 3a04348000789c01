//! Runs in a method in a module.
mod shop {
    pub struct Basket(pub u64);

    impl Basket {
        #[inline(never)]
        pub fn weigh(&self) -> u64 {
            let mut total = 0;
            while total != self.0 {
                total = std::hint::black_box(total + 1);
            }
            total
        }
    }
}

fn main() {
    println!("ready");
    println!("{}", shop::Basket(std::hint::black_box(u64::MAX)).weigh());
}
