// Burns CPU under a known chain of calls: Shapes MILLISECONDS.
public class Shapes {
  static int sink;

  static void burn() {
    for (int i = 0; i < 20000; i++) sink = sink * 31 + i;
  }

  static void inner() {
    burn();
  }

  static void middle() {
    inner();
  }

  static void outer() {
    middle();
  }

  public static void main(String[] arguments) {
    long end = System.currentTimeMillis() + Long.parseLong(arguments[0]);
    while (System.currentTimeMillis() < end) outer();
  }
}
