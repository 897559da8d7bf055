// Spends its time in Hot.hot(), until that has long been compiled.
public class Hot {
    static long hot(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum = (sum * 31 + i) % 1000003;
        return sum;
    }

    public static void main(String[] arguments) {
        long total = 0;
        for (int i = 0; i < 2000; i++)
            total += hot(100000);
        System.out.println(total);
    }
}
