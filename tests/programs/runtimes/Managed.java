// Does what is hard to unwind or name in Java: Managed MODE ROUNDS. A round takes about 15 us.
public class Managed {
  static int sink, rounds;

  static void burn() {
    for (int i = 0; i < 20000; i++) sink = sink * 31 + i;
  }

  static void burnAll() {
    for (int i = 0; i < rounds; i++) burn();
  }

  // C calls back into burnAll().
  static native void throughC();

  interface Shape {
    void draw(boolean isLast);
  }

  static class Square implements Shape {
    public void draw(boolean isLast) {
      if (isLast) outlive();
    }
  }

  static class Circle implements Shape {
    public void draw(boolean isLast) {}
  }

  // Loading a second kind of shape invalidates paint(), whose frame is still on the stack.
  static void outlive() {
    try {
      Class.forName("Managed$Circle").getDeclaredConstructor().newInstance();
    } catch (ReflectiveOperationException error) {
      throw new IllegalStateException(error);
    }
    burnAll();
  }

  static void paint(Shape shape, boolean isLast) {
    shape.draw(isLast); // the call that is deoptimised
  }

  public static void markEven() {
    burnAll();
  }

  public static void markOdd() {
    burnAll();
  }

  public static class Even implements Runnable {
    public void run() {
      markEven();
    }
  }

  public static class Odd implements Runnable {
    public void run() {
      markOdd();
    }
  }

  // Each class is compiled and unloaded in turn, so the next one's code and methods take its place.
  static void takeTurn(String name) throws Exception {
    byte[] bytes = Managed.class.getResourceAsStream(name + ".class").readAllBytes();
    class Loader extends ClassLoader {
      Class<?> loaded = defineClass(name, bytes, 0, bytes.length);
    }
    ((Runnable) new Loader().loaded.getDeclaredConstructor().newInstance()).run();
  }

  static void nap() throws InterruptedException {
    Thread.sleep(20);
  }

  public static void main(String[] arguments) throws Exception {
    rounds = Integer.parseInt(arguments[1]);
    switch (arguments[0]) {
      case "jni":
        System.load(arguments[2]);
        throughC();
        break;
      case "deoptimise":
        Shape square = new Square();
        for (int i = 0; i < 100000; i++) paint(square, false);
        paint(square, true);
        break;
      case "reuse":
        for (int turn = 0; turn < 20; turn++) {
          takeTurn(turn % 2 == 0 ? "Managed$Even" : "Managed$Odd");
          System.gc();
        }
        break;
      case "virtual":
        Runnable task =
            () -> {
              Thread.yield();
              burnAll();
            };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        break;
      default:
        System.out.println("ready");
        for (; ; ) {
          burnAll();
          nap();
        }
    }
  }
}
